writes:
  debit:
    params:
      account: {type: integer}
      amount: {type: integer, minimum: 1}
    steps:
      - sql: UPDATE accounts SET balance = balance - :amount WHERE id = :account AND balance >= :amount RETURNING balance
        else: insufficient_funds
