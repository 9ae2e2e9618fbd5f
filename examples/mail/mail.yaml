# Orders that are confirmed by mail, through an API that needs a bearer token and nested JSON.
# Put your provider's URL below, and run: MAIL_TOKEN=… semel serve examples/mail/mail.yaml
migrations:
  - CREATE TABLE orders (id TEXT PRIMARY KEY, email TEXT NOT NULL, item TEXT NOT NULL, quantity BIGINT NOT NULL)

targets:
  mail:
    url: https://mail.example/v3/send
    # At most once: a mail whose answer is lost is parked, and never sent again. If your provider
    # drops repeats of an Idempotency-Key, write "kind: keyed" and its key_ttl, and it is sent once.
    kind: unsafe
    headers_env:
      Authorization: Bearer MAIL_TOKEN

writes:
  order:
    description: Place an order, and confirm it by mail.
    params:
      id: {type: string, maxLength: 40}
      email: {type: string, format: email}
      item: {type: string}
      quantity: {type: integer, minimum: 1, default: 1}
    steps:
      - sql: SELECT 'Your order ' || :id AS subject
        as: text
      - sql: INSERT INTO orders VALUES (:id, :email, :item, :quantity) RETURNING id
      - send: mail
        body:
          from: {email: shop@example.com}
          subject: :text.subject
          personalizations:
            - to:
                - email: :email
              data:
                item: :item
                quantity: :quantity
