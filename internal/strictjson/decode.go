package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Decode fills a Go value from JSON that can be read in one way only, and has no unknown
// field. No data at all leaves the value as it is.
func Decode(data []byte, into any) error {
	if data = bytes.TrimPrefix(data, []byte("\uFEFF")); len(data) == 0 {
		return nil
	}
	if value, err := Read(data); err != nil {
		return err
	} else if value.NamesCollide() {
		return errors.New("two fields differ only in letter case")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	return decoder.Decode(into)
}
