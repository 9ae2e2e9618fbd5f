-- name: InsertOrder :one
INSERT INTO orders (item, quantity) VALUES (@item, @quantity) RETURNING id;

-- name: TakeStock :execrows
UPDATE stock SET units = units - @quantity WHERE item = @item AND units >= @quantity;
