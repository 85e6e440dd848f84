package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/sys/unix"
)

// The largest files that are read.
const (
	MaxSize      = 1 << 20
	MaxBatchSize = 16 << 20
)

const bom = "\ufeff"

// Error is a fault in a file.
type Error struct {
	Path            string
	Line            int
	Problem, Remedy string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Problem
	}
	return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Problem)
}

// Hint gives the next step.
func (e *Error) Hint() string { return e.Remedy }

// Source knows where a file's keys stand.
type Source struct {
	Path string
	// keys are dotted paths, in the file's order. A repeated table's has its index.
	keys  []string
	lines map[string]int
}

// Fault returns an error at a key, or at the nearest table around it.
func (s Source) Fault(key, problem, remedy string) error {
	for key != "" && s.lines[key] == 0 {
		key = key[:max(strings.LastIndexByte(key, '.'), 0)]
	}
	return &Error{s.Path, s.lines[key], problem, remedy}
}

// Read returns a file that is no larger than limit.
func Read(path string, limit int64) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, &Error{path, 0, fmt.Sprintf("the file is over the limit of %d MiB", limit>>20), "split or shorten it"}
	}
	return data, err
}

func decode[T any](path string, data []byte, into *T) (Source, error) {
	s := Source{Path: path, lines: map[string]int{}}
	if bytes.IndexByte(data, 0) >= 0 {
		return s, &Error{path, 0, "the file is UTF-16 or not text", "save it as UTF-8"}
	}
	// TOML allows CRLF, but would keep it inside a script of several lines.
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte(bom)), []byte("\r\n"), []byte("\n"))
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().EnableUnmarshalerInterface().Decode(into)
	const remedy = "see docs/settings.md, or `taskr schema` for every key"
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := strict.Errors[0].Position()
		return s, &Error{path, line, fmt.Sprintf("unknown key %q", strings.Join(strict.Errors[0].Key(), ".")), remedy}
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		problem := strings.TrimPrefix(syntax.Error(), "toml: ")
		if found, _, mismatch := strings.Cut(strings.TrimPrefix(problem, "cannot decode TOML "), " into "); mismatch {
			problem = "this key does not take a TOML " + found
		}
		if lines := bytes.Split(data, []byte("\n")); line >= 1 && line <= len(lines) {
			problem += fmt.Sprintf(", in %+.80q", lines[line-1]) // escaped, so that a no-break space shows
		}
		return s, &Error{path, line, problem, remedy}
	}
	if err != nil {
		return s, &Error{path, 0, strings.TrimPrefix(err.Error(), "toml: "), remedy}
	}
	line, counted := 1, 0
	eachKey(data, func(names []string, first, _ *unstable.Node) {
		key := strings.Join(names, ".")
		line, counted = line+bytes.Count(data[counted:first.Raw.Offset], []byte("\n")), int(first.Raw.Offset)
		s.keys, s.lines[key] = append(s.keys, key), line
		if name := miscased(names); name != "" && err == nil {
			err = &Error{path, line, fmt.Sprintf("unknown key %q", key), fmt.Sprintf("write %q", strings.ToLower(name))}
		}
	})
	return s, err
}

// miscased returns a part of a key that the decoder matched only by ignoring
// case. Beside the proper spelling, it would silently replace that one's value.
func miscased(names []string) string {
	for i := 0; i < len(names); i++ {
		if names[i] != strings.ToLower(names[i]) {
			return names[i]
		}
		if slices.Contains([]string{"gates", "services", "agents", "registries", "env"}, names[i]) {
			i++ // the user chooses the next name
		}
	}
	return ""
}

// eachKey visits the tables and assignments of a valid document. A table has no value.
func eachKey(data []byte, visit func(names []string, first, value *unstable.Node)) {
	var parser unstable.Parser
	parser.Reset(data)
	var table []string
	repeats := map[string]int{}
	for parser.NextExpression() {
		expression := parser.Expression()
		var names []string
		var first *unstable.Node
		for it := expression.Key(); it.Next(); names = append(names, string(it.Node().Data)) {
			if first == nil {
				first = it.Node()
			}
		}
		if expression.Kind == unstable.KeyValue {
			visit(slices.Concat(table, names), first, expression.Value())
			continue
		}
		if key := strings.Join(names, "."); expression.Kind == unstable.ArrayTable {
			names = append(names, fmt.Sprint(repeats[key]))
			repeats[key]++
		}
		table = names
		visit(names, first, nil)
	}
}

// Command is a string for sh -c, or a list that is executed as it is.
type Command struct {
	Args      []string
	malformed bool
}

// UnmarshalTOML leaves the complaint to the checks, which know the line.
func (c *Command) UnmarshalTOML(raw []byte) error {
	var script struct{ V string }
	var list struct{ V []string }
	switch document := append([]byte("V = "), raw...); {
	case toml.Unmarshal(document, &script) != nil:
		c.malformed = toml.Unmarshal(document, &list) != nil
		c.Args = list.V
	case strings.TrimSpace(script.V) != "":
		c.Args = []string{"sh", "-c", script.V}
	}
	return nil
}

func (s Source) command(key string, c Command, required bool) error {
	if c.malformed || required && len(c.Args) == 0 {
		return s.Fault(key, key+" needs a command", `give a string for sh -c, or a list such as ["go", "test"]`)
	}
	return nil
}

func (s Source) duration(key, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if text != "" && (err != nil || d <= 0) {
		return 0, s.Fault(key, fmt.Sprintf("%q is not a duration", text), `write one such as "90s" or "10m"`)
	}
	return d, nil
}
