name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # .ci/run expects Debian and root. The tests orphan processes, which an init must reap.
    container:
      image: rust:1.95-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Prepare the container
        run: |
          git config --global --add safe.directory "$PWD"
          rustup component add clippy rustfmt
          apt-get update -qq
          apt-get install -y -qq python3-venv
      - run: .ci/run

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - run: docker compose up --detach --wait
      - name: The server is not root
        run: test "$(docker compose exec -T fencepost id -u)" != 0
      - name: A lease outlasts its containers
        run: |
          key=$(docker compose exec -T fencepost fencepost admin project create main --json | jq -r .api_key)
          acquire() {
            curl --silent --show-error -H "Authorization: Bearer $key" http://127.0.0.1:8080/v1/leases \
              -d '{"resource": "smoke", "ttl_seconds": 600}'
          }
          acquire | jq -e '.status == "GRANTED"'
          docker compose down
          docker compose up --detach --wait
          acquire | jq -e '.status == "DENIED"'
      - name: Sign-up mail reaches the mailpit profile
        run: |
          sed 's/^#\([A-Z]\)/\1/' .env.example > .env
          docker compose up --detach --wait
          curl --fail-with-body http://127.0.0.1:8080/v1/signups -d '{"email": "someone@example.com", "project": "first"}'
          curl --fail --retry 30 --retry-delay 1 --retry-all-errors http://127.0.0.1:8025/api/v1/message/latest
      - if: failure()
        run: docker compose logs
