# The hotel and the airline of the booking example. There are flights to Lisbon only.
migrations:
  - CREATE TABLE rooms (id INTEGER PRIMARY KEY, city TEXT NOT NULL, cancellations INTEGER NOT NULL DEFAULT 0)
  - CREATE TABLE seats (id INTEGER PRIMARY KEY, city TEXT NOT NULL)

writes:
  book-room:
    params:
      city: {type: string}
    steps:
      - sql: INSERT INTO rooms (city) VALUES (:city) RETURNING id
  cancel-room:
    params:
      id: {type: integer}
    steps:
      - sql: UPDATE rooms SET cancellations = cancellations + 1 WHERE id = :id RETURNING id
        else: unknown_room
  book-seat:
    params:
      city: {type: string}
    steps:
      - sql: INSERT INTO seats (city) SELECT :city WHERE :city = 'Lisbon' RETURNING id
        else: no_seats
