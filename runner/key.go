package runner

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// digest hashes parts, each after its length, so that no two lists give the same bytes.
func digest(parts ...string) [sha256.Size]byte {
	text := make([]byte, 0, 128)
	for _, part := range parts {
		text = append(binary.BigEndian.AppendUint32(text, uint32(len(part))), part...)
	}
	return sha256.Sum256(text)
}

// number returns a hash for an index.
func number(parts ...string) int64 {
	sum := digest(parts...)
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// TaskID names a task. Tasks that differ in any part share nothing.
type TaskID struct {
	// Owner is who the task acts for.
	Owner string `json:"owner"`
	Name  string `json:"name"`
	ID    string `json:"id"`
}

// Key returns the task's key, which starts the keys of its calls.
func (id TaskID) Key() string {
	sum := digest("task", id.Owner, id.Name, id.ID)
	return hex.EncodeToString(sum[:14])
}

// stepKey returns a step's key, which depends on nothing in the journal. Its 45 characters
// fit the shortest limit that payment providers set.
func stepKey(taskKey, step string) string {
	sum := digest("step", taskKey, step)
	return taskKey + "-" + hex.EncodeToString(sum[:8])
}
