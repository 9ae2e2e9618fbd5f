package strictjson

import (
	"cmp"
	"slices"
	"unicode"
	"unicode/utf8"
)

// NamesCollide reports two fields of one object, at any depth, that encoding/json takes for the same.
func (v Value) NamesCollide() bool {
	if v.Kind() != Array && v.Kind() != Object {
		return false
	}
	for member := range v.Members() {
		if member.NamesCollide() {
			return true
		}
	}
	return v.Kind() == Object && v.ownNamesCollide()
}

func (v Value) ownNamesCollide() bool {
	names := make([][]byte, 0, 16) // On the stack.
	for field := range v.Members() {
		names = append(names, field.Name())
	}
	slices.SortFunc(names, compareFolded)
	for i := 1; i < len(names); i++ {
		if compareFolded(names[i-1], names[i]) == 0 {
			return true
		}
	}
	return false
}

func compareFolded(a, b []byte) int {
	for len(a) > 0 && len(b) > 0 {
		x, m := utf8.DecodeRune(a)
		y, n := utf8.DecodeRune(b)
		if x != y {
			if order := cmp.Compare(fold(x), fold(y)); order != 0 {
				return order
			}
		}
		a, b = a[m:], b[n:]
	}
	return cmp.Compare(len(a), len(b))
}

func fold(r rune) rune {
	if r >= utf8.RuneSelf {
		r = unicode.ToUpper(unicode.ToLower(r))
	}
	return unicode.ToLower(r)
}
