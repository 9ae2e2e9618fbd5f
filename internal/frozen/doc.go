// Package frozen has only tests. They open the databases in testdata, which released versions
// wrote and which never change, and then replay and resume what is in them.
package frozen
