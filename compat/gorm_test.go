package compat

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/semel-go/semel"
	"github.com/semel-go/semel/internal/testdb"
)

type stockModel struct {
	Item   string `gorm:"primaryKey"`
	Units  int64
	Orders []gormOrder `gorm:"foreignKey:Item;constraint:OnDelete:CASCADE"`
}

func (stockModel) TableName() string { return "stock" }

// nextStockModel is the next version of stockModel.
type nextStockModel struct {
	Item  string `gorm:"primaryKey"`
	Units int64  `gorm:"default:7;check:units >= 0"`
}

func (nextStockModel) TableName() string { return "stock" }

// newGORMShop returns a shop whose tables AutoMigrate has made.
func newGORMShop(t *testing.T, d testdb.Database, prepare bool) (*shop, *gorm.DB) {
	t.Helper()
	db := d.Open(t)
	orm, err := OpenGORM(db, d.Postgres, &gorm.Config{Logger: logger.Discard, PrepareStmt: prepare})
	must(t, err)
	must(t, orm.AutoMigrate(&stockModel{}, &gormOrder{}))
	return stockShop(t, d, db, openLedger(t, db)), orm
}

func TestGORM(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) { checkGORM(t, d, false) })
}

func TestGORMPrepareStmt(t *testing.T) {
	testdb.Where(t, canPrepare, func(t *testing.T, d testdb.Database) { checkGORM(t, d, true) })
}

func checkGORM(t *testing.T, d testdb.Database, prepare bool) {
	s, orm := newGORMShop(t, d, prepare)
	orders := s.check(t, GORM(s.ledger, orm))
	var count int64
	if err := orm.Model(&gormOrder{}).Count(&count).Error; err != nil || count != int64(orders) {
		t.Fatalf("outside any operation GORM counts %d orders (%v), want %d", count, err, orders)
	}
}

// On SQLite GORM alters a table by rebuilding it, which must not delete the orders.
func TestGORMAltersTable(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		s, orm := newGORMShop(t, d, false)
		_, _, err := GORM(s.ledger, orm).Do(t.Context(), caller, "key", Order{tea, 1})
		must(t, err)
		if d.Postgres {
			must(t, orm.AutoMigrate(&nextStockModel{}))
		} else {
			if d.Tuned && orm.AutoMigrate(&nextStockModel{}) == nil {
				t.Error("a rebuild with foreign keys on was not refused")
			}
			must(t, AutoMigrateSQLite(orm, &nextStockModel{}))
		}
		s.wantOrders(t, 1)
		testdb.Exec(t, s.db, `INSERT INTO stock (item) VALUES ('new')`)
		if testdb.Value[int](t, s.db, `SELECT coalesce(units, 0) FROM stock WHERE item = 'new'`) != 7 {
			t.Error("the column was not altered")
		}
		if orm.Exec(`INSERT INTO stock (item, units) VALUES ('owed', -1)`).Error == nil {
			t.Error("the constraint was not added")
		}
		if orm.Create(&gormOrder{Item: "unknown"}).Error == nil {
			t.Error("foreign keys are no longer checked")
		}
	})
}

func TestGORMNestedTransaction(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.Database) {
		s, orm := newGORMShop(t, d, false)
		place := func(in Order) func(*gorm.DB) error {
			return func(db *gorm.DB) error {
				if err := db.Create(&gormOrder{Item: in.Item, Quantity: 1}).Error; err != nil {
					return err
				}
				return db.Exec(`UPDATE stock SET units = units - 1 WHERE item = ?`, in.Item).Error
			}
		}
		op := semel.Define(s.ledger, "nested", func(ctx context.Context, tx *sql.Tx, reject bool) (bool, error) {
			db := inTx(ctx, orm, tx)
			if err := db.Transaction(place(Order{broken, 1})); !isInjected(err) {
				return false, errors.Join(errors.New("the inner failure did not fire"), err)
			}
			if err := db.Transaction(place(Order{tea, 1})); err != nil || !reject {
				return true, err
			}
			return false, errOutOfStock
		})

		if _, _, err := op.Do(t.Context(), caller, "rejected", true); !isOutOfStock(err) {
			t.Fatal(err)
		}
		s.wantOrders(t, 0)
		for _, replayed := range []bool{false, true} {
			if _, receipt, err := op.Do(t.Context(), caller, "applied", false); err != nil || receipt.Replayed != replayed {
				t.Fatalf("%+v, %v", receipt, err)
			}
			s.wantOrders(t, 1)
		}
	})
}
