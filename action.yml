name: coord
description: Runs a test suite with coord, keeps its history from run to run, and publishes its report.

inputs:
  args:
    description: The arguments of `coord run`, without --out and --state. Quotes group words, and nothing is expanded.
    default: ""
  working-directory:
    description: Where coord runs.
    default: "."
  name:
    description: Names the report's artifact and the history. Give each suite and each job of a matrix its own.
    default: coord

outputs:
  report:
    description: The folder of report.html, junit.xml and results.jsonl.
    value: ${{ steps.run.outputs.report }}
  report-url:
    description: Where the report can be downloaded.
    value: ${{ steps.upload.outputs.artifact-url }}

runs:
  using: composite
  steps:
    # Only the history: the rest of .coord holds command lines, and other jobs can read a cache.
    - uses: actions/cache/restore@v4
      with:
        path: .coord/history.db
        key: coord-history/${{ inputs.name }}/${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: coord-history/${{ inputs.name }}/
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ACTION_ARGS: ${{ inputs.args }}
      run: exec "$GITHUB_ACTION_PATH/packaging/action.sh"
    - if: always() && hashFiles('.coord/history.db') != ''
      uses: actions/cache/save@v4
      with:
        path: .coord/history.db
        key: coord-history/${{ inputs.name }}/${{ github.run_id }}-${{ github.run_attempt }}
    - id: upload
      if: always() && steps.run.outputs.report != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}-report-${{ github.run_attempt }}
        path: ${{ steps.run.outputs.report }}
