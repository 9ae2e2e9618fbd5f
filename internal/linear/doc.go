// Package linear holds only tests. They record concurrent histories of the ledger on real
// databases, and have Porcupine find for each an order that a sequential ledger explains.
package linear
