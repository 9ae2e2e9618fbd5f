package server

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/semel-go/semel/internal/strictjson"
)

// ServeStdio speaks MCP as one caller on standard input and output, until the input or ctx
// ends. It needs no Tokens.
func ServeStdio(ctx context.Context, config Config, caller string) error {
	server, err := toolServer(config.Service, caller, config.Log)
	if err != nil {
		return err
	}
	// A file keeps each Write whole, so the SDK's messages and the refusals do not mix.
	in := &messages{in: bufio.NewReader(os.Stdin), out: os.Stdout, limit: config.MaxBody, log: config.Log}
	transport := &mcp.IOTransport{Reader: io.NopCloser(in), Writer: leftOpen{os.Stdout}, MaxLineLength: -1}
	if err := server.Run(ctx, transport); err != nil && ctx.Err() == nil {
		return fmt.Errorf("MCP on standard input: %w", err)
	}
	return nil
}

type leftOpen struct{ io.Writer }

func (leftOpen) Close() error { return nil }

// messages reads the lines that the SDK can take, and answers the others itself, since the
// SDK would end the session at the first of them.
type messages struct {
	in    *bufio.Reader
	out   io.Writer
	limit int64
	log   *slog.Logger
	// unread is the rest of the current message.
	unread []byte
}

func (m *messages) Read(p []byte) (n int, err error) {
	for len(m.unread) == 0 {
		if m.unread, err = m.next(); err != nil {
			return 0, err
		}
	}
	n = copy(p, m.unread)
	m.unread = m.unread[n:]
	return n, nil
}

// next reads one line, and returns nothing for one that is blank or refused.
func (m *messages) next() (line []byte, err error) {
	var (
		size int64
		top  outline
	)
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = m.in.ReadSlice('\n')
		part = bytes.TrimSuffix(part, []byte("\n"))
		if size == 0 { // Programs on Windows start their output with it.
			part = bytes.TrimPrefix(part, []byte("\uFEFF"))
		}
		top.add(part)
		if size += int64(len(part)); size <= m.limit {
			line = append(line, part...)
		}
	}
	switch line = bytes.TrimSpace(line); {
	case err != nil && (size == 0 || !errors.Is(err, io.EOF)):
		return nil, err
	case size > m.limit:
		return nil, m.refuse(top, jsonrpc.CodeInvalidRequest, "the message is too large", fmt.Errorf("it is larger than %d bytes", m.limit))
	case len(line) == 0:
		return nil, nil
	case !json.Valid(line):
		return nil, m.refuse(top, jsonrpc.CodeParseError, "the line is not JSON", strictjson.CheckSyntax(line))
	}
	if _, err := jsonrpc.DecodeMessage(line); err != nil {
		return nil, m.refuse(top, jsonrpc.CodeInvalidRequest, "the line is not one JSON-RPC 2.0 message", err)
	}
	return append(line, '\n'), nil
}

// refuse keeps detail out of the log, since it may quote the message.
func (m *messages) refuse(top outline, code int64, cause string, detail error) error {
	m.log.Warn("a message was refused", "cause", cause)
	var head struct{ ID, Method, Result, Error json.RawMessage }
	_ = json.Unmarshal(top.text, &head) // What cannot be read is answered without an id.
	if head.Method != nil && head.ID == nil || head.Method == nil && (head.Result != nil || head.Error != nil) {
		return nil // A notification or a response takes no answer.
	}
	if head.ID != nil && strings.ContainsRune("{[tf", rune(head.ID[0])) { // An id is a string or a number.
		head.ID = nil
	}
	answer, err := json.Marshal(struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   jsonrpc.Error   `json:"error"`
	}{"2.0", head.ID, jsonrpc.Error{Code: code, Message: fmt.Sprintf("%s, and was not run: %.200s", cause, detail)}})
	if err == nil {
		_, err = m.out.Write(append(answer, '\n'))
	}
	return err
}

// maxOutline is in bytes. A message with a longer outline is refused without its id.
const maxOutline = 4 << 10

// outline is a JSON text with its inner objects and arrays emptied. It finds the id of a
// message that is too large to hold, which many hosts put last.
type outline struct {
	text            []byte
	depth           int
	quoted, escaped bool
}

func (o *outline) add(part []byte) {
	for _, b := range part {
		before := o.depth
		switch {
		case o.escaped:
			o.escaped = false
		case b == '"':
			o.quoted = !o.quoted
		case o.quoted:
			o.escaped = b == '\\'
		case b == '{' || b == '[':
			o.depth++
		case b == '}' || b == ']':
			o.depth--
		}
		if min(before, o.depth) <= 1 && len(o.text) < maxOutline {
			o.text = append(o.text, b)
		}
	}
}
