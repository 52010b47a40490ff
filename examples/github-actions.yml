# Copy this to .github/workflows/review.yml, and workflows/review.yaml to .rookery/workflows/.
# Set the secret ANTHROPIC_API_KEY, and the variable ROOKERY_PACKAGE to Rookery's git URL or a tarball of it.
name: Review

# --ci trusts the checked-out files, so never use pull_request_target: it would hand your key to a fork's code.
on: pull_request

permissions:
  contents: read

jobs:
  review:
    # A fork's pull request gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install Rookery
        env:
          PACKAGE: ${{ vars.ROOKERY_PACKAGE }}
        run: |
          npm install --prefix "$RUNNER_TEMP/rookery" "$PACKAGE"
          echo "$RUNNER_TEMP/rookery/node_modules/.bin" >> "$GITHUB_PATH"
      - name: Review
        # Naming the shell turns on pipefail, so that tee doesn't hide the exit code.
        shell: bash
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          rookery workflow run review --ci --permissions read-only --var base="$BASE" \
            --fail-if '{">": [{"var": "blocking"}, 0]}' | tee -a "$GITHUB_STEP_SUMMARY"
