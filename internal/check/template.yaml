# Run this with: semel check FILE
# It makes about 30 real writes. Use a test account to which nothing else writes.
url: http://127.0.0.1:8080

# The header that carries the key, which is a UUID.
key_header: Idempotency-Key

# A write that succeeds each time that it has a new key. The method is POST unless you
# name another. The body is text, so JSON goes in quotes. {{key}} stands for the key.
write:
  path: /ops/deposit
  body: '{"account": "main", "amount": 1}'

# Another valid write. What it leaves out is taken from the one above.
changed:
  body: '{"account": "main", "amount": 2}'

# A GET, and a JSON pointer to a number in its answer that each write moves by the same
# amount, up or down. An array counts by its length.
count:
  path: /ops/balance?account=main
  pointer: /balance

# Credentials come from environment variables: token_env for a bearer token, or
# headers_env for whole headers, as in {X-Api-Key: API_KEY}.
#caller:
#  token_env: ALICE_TOKEN

# The next three sections are optional. Without one, its checks are inconclusive.

# A second caller, who may make the same write and read the count.
#other_caller:
#  token_env: BOB_TOKEN

# A write that expects {{version}} in its body, path or headers, and a GET of the current
# version. For an ETag, put "header: ETag" in place of the pointer.
#versioned:
#  write:
#    path: /ops/rename
#    body: '{"account": "main", "title": "{{key}}", "version": {{version}}}'
#  version:
#    path: /ops/balance?account=main
#    pointer: /version

# A shell command that runs the server in the foreground, from this file's folder.
# semel check starts it, kills it and starts it again.
#start: semel serve bank.yaml

# Checks that do not apply, so that the others can add up to a pass:
# skip: [other-caller, stale-version, stale-retry, restart]

# The wait for one answer; how long to resend after a 409, 429 or 5xx; and how long the
# count must stand still. Raise quiet if an effect can come after its answer.
#timeout: 10s
#patience: 10s
#quiet: 100ms
