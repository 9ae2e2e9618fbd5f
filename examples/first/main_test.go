package main

import (
	"os"
	"testing"
)

func TestDepositCountsOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	out, err := os.Create("output")
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	stdout := os.Stdout
	os.Stdout = out
	main()
	main() // The receipt outlives the program.
	os.Stdout = stdout

	const want = `total: 500 replayed: false
total: 500 replayed: true
total: 500 replayed: true
total: 500 replayed: true
`
	if got, err := os.ReadFile("output"); err != nil || string(got) != want {
		t.Errorf("got %q and error %v, want %q", got, err, want)
	}
}
