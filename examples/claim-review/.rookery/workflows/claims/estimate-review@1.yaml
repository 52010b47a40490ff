metadata:
  description: Gives a verdict on a claim's repair estimate.

arium:
  function_nodes:
    - { name: brief, function_name: estimate-brief, input_filter: [input] }
    - { name: files, function_name: read_files, input_filter: [brief], prefilled_params: { field: estimate } }
  agents:
    - name: auditor
      input_filter: [brief, files]
      role: Cost auditor
      job: Say whether the estimate adds up to the claimed amount.
      parser:
        name: Verdict
        fields:
          - { name: supports_claim, type: bool, description: The figures agree. }
          - { name: reason, type: str, description: One sentence. }
  workflow:
    start: brief
    edges:
      - { from: brief, to: [files] }
      - { from: files, to: [auditor] }
    end: [auditor]
