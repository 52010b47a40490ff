# yaml-language-server: $schema=../../protocol/workflow.schema.json
name: fix
description: Finds the cause of a bug, and changes nothing until you have read the plan.

steps:
  - id: plan
    agent: planner
    task: "Find the cause of this bug, and plan the smallest change that mends it: ${input}"

  - id: build
    agent: builder
    needs: [plan]
    confirm: Go ahead with this plan?
    permissions: edit
    task: ${plan}
    check: npm test
