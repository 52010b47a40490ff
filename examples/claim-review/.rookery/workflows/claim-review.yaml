metadata:
  name: claim-review
  description: Has a claim's photos inspected in a sub-workflow, and decides on its verdict alone.

arium:
  function_nodes:
    - name: load_claim
      function_name: read_files
      prefilled_params: { field: claim } # the path is in the variable "claim"
    - name: decide
      function_name: trigger_message_processor
      input_filter: [load_claim, photo_review]
      prefilled_params: { message_processor_id: decide }

  ariums:
    - name: photo_review
      input_filter: [load_claim]
      function_nodes:
        - name: brief
          function_name: trigger_message_processor
          input_filter: [input] # in here, what the parent forwards is "input"
          prefilled_params: { message_processor_id: photo-brief }
        - name: photos
          function_name: read_files
          input_filter: [brief]
          prefilled_params: { field: photos }
      agents:
        - name: photo_inspector
          input_filter: [brief, photos]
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
          - { from: brief, to: [photos] }
          - { from: photos, to: [photo_inspector] }
        end: [photo_inspector]

  workflow:
    start: load_claim
    edges:
      - { from: load_claim, to: [photo_review] }
      - { from: photo_review, to: [decide] }
    end: [decide]
