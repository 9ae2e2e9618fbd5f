package runner

import (
	"bytes"
	"fmt"

	"github.com/semel-go/semel/internal/fingerprint"
	"github.com/semel-go/semel/internal/payload"
)

// encode returns the stored form of parameters, an input or a task's result.
func encode[T any](value T) ([]byte, error) {
	data, err := payload.Encode(value)
	if err == nil && len(data) > maxSize {
		err = fmt.Errorf("it is %d bytes long; the limit is %d", len(data), maxSize)
	}
	return append([]byte{}, data...), err
}

// decode gives everybody the stored form, so that a first run sees just what a later one does.
func decode[T any](data []byte) (T, error) { return payload.Decode[T](bytes.Clone(data), false) }

func fits[T any](data []byte) error {
	_, err := decode[T](data)
	return err
}

// same reports whether two stored values mean the same, as they may after a deploy that
// added a field.
func same[T any](a, b []byte) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var sums [2]fingerprint.Sum
	for i, data := range [][]byte{a, b} {
		value, err := decode[T](data)
		if err == nil {
			sums[i], err = fingerprint.Value(value)
		}
		if err != nil {
			return false
		}
	}
	return bytes.Equal(sums[0], sums[1])
}
