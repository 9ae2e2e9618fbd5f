package compat

import (
	"context"
	"database/sql"
	"errors"

	gormpostgres "gorm.io/driver/postgres"
	gormsqlite "gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/semel-go/semel"
)

// OpenGORM puts GORM on the ledger's handle.
func OpenGORM(db *sql.DB, isPostgres bool, config *gorm.Config) (*gorm.DB, error) {
	if isPostgres {
		return gorm.Open(gormpostgres.New(gormpostgres.Config{Conn: db}), config)
	}
	return gorm.Open(gormsqlite.New(gormsqlite.Config{Conn: db}), config)
}

// AutoMigrateSQLite migrates with foreign keys off. To add a constraint GORM drops and
// rebuilds the table, and with them on that deletes the rows that cascade from it.
func AutoMigrateSQLite(orm *gorm.DB, models ...any) error {
	return orm.Connection(func(conn *gorm.DB) error {
		conn = conn.Session(&gorm.Session{NewDB: true})
		if err := conn.Exec("PRAGMA foreign_keys = OFF").Error; err != nil {
			return err
		}
		return errors.Join(conn.AutoMigrate(models...), conn.Exec("PRAGMA foreign_keys = ON").Error)
	})
}

// inTx returns a session of orm that runs in tx.
func inTx(ctx context.Context, orm *gorm.DB, tx *sql.Tx) *gorm.DB {
	// With a Context the session gets a Statement of its own, so orm stays as it is.
	session := orm.Session(&gorm.Session{Context: ctx, NewDB: true})
	session.Statement.ConnPool = tx
	return session
}

type gormOrder struct {
	ID       int64
	Item     string
	Quantity int64
}

func (gormOrder) TableName() string { return "orders" }

// GORM places orders through GORM.
func GORM(ledger *semel.Ledger, orm *gorm.DB) *PlaceOrder {
	return semel.Define(ledger, "place-order", func(ctx context.Context, tx *sql.Tx, in Order) (int64, error) {
		db := inTx(ctx, orm, tx)
		order := gormOrder{Item: in.Item, Quantity: in.Quantity}
		if err := db.Create(&order).Error; err != nil {
			return 0, err
		}
		result := db.Table("stock").Where("item = ? AND units >= ?", in.Item, in.Quantity).
			Update("units", gorm.Expr("units - ?", in.Quantity))
		if result.Error == nil && result.RowsAffected == 0 {
			return 0, errOutOfStock
		}
		return order.ID, result.Error
	})
}
