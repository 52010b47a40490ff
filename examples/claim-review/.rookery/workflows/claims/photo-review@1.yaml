metadata:
  description: Gives a verdict on a claim's photos.

arium:
  function_nodes:
    - { name: brief, function_name: photo-brief, input_filter: [input] }
    - { name: files, function_name: read_files, input_filter: [brief], prefilled_params: { field: photos } }
  agents:
    - name: inspector
      input_filter: [brief, files]
      role: Damage inspector
      job: Say whether the damage in the photos fits the reported incident.
      parser:
        name: Verdict
        fields:
          - { name: supports_claim, type: bool, description: The photos show what was reported. }
          - { name: reason, type: str, description: One sentence. }
  workflow:
    start: brief
    edges:
      - { from: brief, to: [files] }
      - { from: files, to: [inspector] }
    end: [inspector]
