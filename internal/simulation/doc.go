// Package simulation holds the seeded simulation of the real ledger and runner, and the
// planted bugs that show it can fail. All of it is test code.
package simulation
