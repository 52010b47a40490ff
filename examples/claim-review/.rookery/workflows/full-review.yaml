metadata:
  name: full-review
  description: One agent, one sub-workflow. The writer of the letter sees two verdicts and a decision, and no file.

arium:
  function_nodes:
    - name: load_claim
      function_name: read_files
      prefilled_params: { field: claim }
    - name: decide
      function_name: decide
      input_filter: [load_claim, photo-review, estimate-review]
    - name: referred
      function_name: passthrough
      input_filter: [decide]

  ariums:
    - name: claims/photo-review@1 # pinned
      input_filter: [load_claim]
    - name: claims/estimate-review # the newest version
      input_filter: [load_claim]

  agents:
    - name: letter
      input_filter: [photo-review, estimate-review, decide]
      role: Claims correspondent
      job: Write the policyholder a short letter in <language> that explains the decision.

  routers:
    - name: by_decision
      type: field_match
      field: decision
      routes: { pay: letter, refer: referred }

  workflow:
    start: load_claim
    edges:
      - { from: load_claim, to: [photo-review] }
      - { from: photo-review, to: [estimate-review] }
      - { from: estimate-review, to: [decide] }
      - { from: decide, to: [letter, referred], router: by_decision }
    end: [letter, referred]
