# The generated code is committed. To renew it, run in this directory:
#   go run github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1 generate
version: "2"
sql:
  - engine: postgresql
    schema: ../migrations/postgres/00001_shop.sql
    queries: query.sql
    gen:
      go:
        package: sqldb
        out: sqldb
        emit_prepared_queries: true
  - engine: postgresql
    schema: ../migrations/postgres/00001_shop.sql
    queries: query.sql
    gen:
      go:
        package: pgxdb
        out: pgxdb
        sql_package: pgx/v5
