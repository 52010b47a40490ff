# yaml-language-server: $schema=../../protocol/workflow.schema.json
name: review
description: Reviews the changes since a git revision, and counts the faults that should block a merge.
execution_mode: streaming
token_budget: 500000

steps:
  - id: scan
    agent: scout
    task: List the files that differ from ${args.base}, uncommitted changes included.
    schema:
      type: object
      required: [files]
      properties:
        files: { type: array, items: { type: string } }

  - id: bugs
    agent: reviewer
    needs: [scan]
    task: Review what changed in these files since ${args.base}, for wrong results, crashes and lost data.
    input: { files: "${scan.files}" }

  - id: tests
    agent: reviewer
    needs: [scan]
    task: Which behaviour that changed in these files since ${args.base} has no test?
    input: { files: "${scan.files}" }

  - id: report
    agent: verifier
    needs: [bugs, tests]
    task: |
      Check each finding against the code, and drop those that are wrong.
      In "blocking", count the faults that must be mended before a merge. In "report", list what is left, worst first.

      ${bugs}

      ${tests}
    schema:
      type: object
      required: [blocking, report]
      properties:
        blocking: { type: integer, minimum: 0 }
        report: { type: string }
