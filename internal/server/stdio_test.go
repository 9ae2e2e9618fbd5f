package server

import (
	"bufio"
	"io"
	"log/slog"
	"strings"
	"testing"
)

func TestStdioAnswersWhatItDoesNotPassOn(t *testing.T) {
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	deep := strings.Repeat("[", 2000) + strings.Repeat("]", 2000)
	for _, c := range []struct{ line, passed, id, says string }{
		{line: "\uFEFF" + ping + "\r", passed: ping + "\n"},
		{line: `{"id":2,"result":{}}`},
		{line: `{"id":null,"error":{}}`},
		{line: `{"method":"notifications/initialized"}`},
		{line: `{"id":3,"params":{}}`, id: `3`, says: "version"},
		{line: `{}`, id: `null`, says: "version"},
		{line: `{"jsonrpc":"2.0","id":{"a":1},"method":"ping"}`, id: `null`, says: "invalid ID"},
		{line: `{"jsonrpc":"2.0","id":"4","method":"ping","params":{"n":NaN}}`, id: `"4"`, says: "invalid character 'N'"},
		{line: `{"jsonrpc":"2.0","id":5,"method":"ping","params":` + deep + `}`, id: `5`, says: "depth"},
		{line: "\uFEFF" + `{"id":6,"method":"ping","params":["` + strings.Repeat("x", 9000) + `"]}`, id: `6`, says: "larger than"},
	} {
		var out strings.Builder
		passed, err := io.ReadAll(&messages{in: bufio.NewReader(strings.NewReader(c.line + "\n")), out: &out, limit: 8000, log: slog.New(slog.DiscardHandler)})
		answer := out.String()
		answered := strings.Contains(answer, `"id":`+c.id+`,"error":`) && strings.Contains(answer, c.says)
		if err != nil || string(passed) != c.passed || c.id == "" && answer != "" || c.id != "" && !answered {
			t.Errorf("%.60s: passed on %.60q, answered %q, %v", c.line, passed, answer, err)
		}
	}
}
