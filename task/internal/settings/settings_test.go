package settings

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestFaultsHaveTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n[gates.a]\nrun = 'x'\nrnu = 'y'":    `f:4: unknown key "gates.a.rnu"`,
		"\n[gates.a\n":                         "f:2: ",
		"\nattempts = 'three'":                 "f:2: this key does not take a TOML string",
		"[gates.a]\nrun = 3":                   "f:2: gates.a.run needs a command",
		"\n[gates.a]\nneeds = []":              "f:2: gates.a.run needs a command",
		"[gates.a]\nrun = 'x'\ntimeout = '10'": `f:3: "10" is not a duration`,
		"[gates.a]\nrun = 'x'\nneeds = ['b']\n[gates.b]\nrun='x'\nneeds=['a']":    "f:3: a: the needs form a cycle: a → b → a",
		"[gates.a]\nrun = 'x'\ninputs = ['[']":                                    "f:3: a: the pattern",
		"[gates.a]\nrun = 'x'\non = ['friday']":                                   "f:3: a: unknown occasion",
		"[gates.a]\nrun = 'x'\nservices = ['db']":                                 "f:3: unknown service",
		"[gates.a]\nrun = 'x'\ndir = '..'":                                        "f:3: a: dir lies outside",
		"[gates.'../a']\nrun = 'x'":                                               "f:1: ../a: not a valid name",
		"[gates.a]\nrun = 'x'\nexpect = '('":                                      "f:3: a: error parsing regexp",
		"[setups.A]\nrun = 'x'\ndir = '..'":                                       "f:3: A: dir lies outside",
		"[setups.a]\nrun = 'x'\n[gates.a]\nrun = 'x'":                             "f:3: a: the name is used twice",
		"\n[setups.setup]\nrun = 'x'":                                             "f:2: setup: the name is taken",
		"[gates.a]\nrun = 'x'\nfix = true":                                        "f:3: gates.a.fix needs a command",
		"[commands.A]\nrun = 'x'\nneeds = ['b']":                                  "f:3: A: needs the unknown",
		"[commands.a]\nrun = 'x'\n[gates.b]\nrun = 'x'\nneeds = ['a']":            "f:5: b: needs the command",
		"[commands.a]\nrun = 'x'\n[gates.a]\nrun = 'x'":                           "f:3: a: the name is used twice",
		"[setup]\nrun = 'x'\nshare = true":                                        "f:3: setup: share needs inputs",
		"[setup]\nrun = 'x'\nwarm = 3":                                            "f:3: setup.warm needs a command",
		"[gates.a]\nrun = 'x'\nshare = true":                                      `f:3: unknown key "gates.a.share"`,
		"[setup]\nrun = 'x'\n[setups.a]\nrun = 'x'\ninputs = ['y']\nshare = true": "f:6: a: it builds on [setup], which is not shared",
		"isolation = 'landlock'":                                                  "f:1: a repository cannot choose",
		"\xff\xfea\x00":                                                           "f: the file is UTF-16",
	} {
		if _, err := ParseProject("f", []byte(text)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
	const task = "[[task]]\nname = '%s'\nrun = 'x'\n"
	for text, want := range map[string]string{
		"": "f:1: the file has 0 tasks", fmt.Sprintf(task+task, "a", "a"): "f:5: the name", fmt.Sprintf(task+task, "a/b", "a"): "f:5: git cannot have both",
		fmt.Sprintf(task+task, "a", "a/b"): "f:5: git cannot have both", fmt.Sprintf(task+"promt = 'x'", "a"): "f:4: unknown key", "[[task]]\nname = 'a'": "f:1: the task has neither",
	} {
		if _, err := ParseBatch("f", []byte(text)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestCRLFAndByteOrderMark(t *testing.T) {
	const text = "[sandbox]\nread = ['/a']\n[gates.z]\nrun = '''\none\ntwo\n'''\n[gates.a]\nrun = [\n'x', # why\n]\n"
	clean, err := ParseProject("f", []byte(text))
	saved, savedErr := ParseProject("f", []byte(bom+strings.ReplaceAll(text, "\n", "\r\n")))
	if err != nil || savedErr != nil || !reflect.DeepEqual(clean, saved) || !slices.Equal(clean.Plan.Names(), []string{"z", "a"}) {
		t.Fatal(clean, saved, err, savedErr)
	}
}

func TestInvisibleCharacterIsShown(t *testing.T) {
	if _, err := ParseProject("f", []byte("attempts =\u00a02")); !strings.Contains(fmt.Sprint(err), `"attempts =\u00a02"`) {
		t.Error(err)
	}
}

func TestOnlyNamesTakeCapitals(t *testing.T) {
	const text = "[gates.Unit]\nrun = 'x'\nenv.CI = '1'\n"
	if _, err := ParseProject("f", []byte(text)); err != nil {
		t.Error(err)
	}
	if _, err := ParseProject("f", []byte(text+"Run = 'y'")); fmt.Sprint(err) != `f:4: unknown key "gates.Unit.Run"` {
		t.Error(err)
	}
}

func TestAllowKeepsComments(t *testing.T) {
	for before, after := range map[string]string{
		"# c":                                   "# c\n\n[sandbox]\nread = [\"/n\"]\n",
		bom + "[sandbox] # c\r\n[gates]\r\n":    bom + "[sandbox] # c\r\nread = [\"/n\"]\r\n[gates]\r\n",
		"[sandbox]\nread = [] # c":              "[sandbox]\nread = [\"/n\"] # c",
		"[sandbox]\nread = [\n '/a', # ]\n]":    "[sandbox]\nread = [\n '/a', \"/n\", # ]\n]",
		"sandbox.read = ['/n', '/b'] # already": "sandbox.read = ['/n', '/b'] # already",
	} {
		if got := string(Allow([]byte(before), "read", "/n")); got != after {
			t.Errorf("%q became %q", before, got)
		}
	}
}

type schema struct {
	Properties map[string]schema
	Additional json.RawMessage `json:"additionalProperties"`
}

func (s schema) keys(prefix string) (keys []string) {
	if inner := new(schema); json.Unmarshal(s.Additional, inner) == nil {
		keys = inner.keys(prefix)
	}
	for name, inner := range s.Properties {
		keys = append(append(keys, prefix+name), inner.keys(prefix+name+".")...)
	}
	return keys
}

func fieldKeys(kind reflect.Type, prefix string) (keys []string) {
	if kind.Kind() == reflect.Map {
		kind = kind.Elem()
	}
	if kind.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(kind) {
		if name := field.Tag.Get("toml"); name != "" && name != "-" && name != "isolation" && name != "limits" {
			keys = append(append(keys, prefix+name), fieldKeys(field.Type, prefix+name+".")...)
		}
	}
	return keys
}

func TestSchemaHasEveryKey(t *testing.T) {
	var root schema
	if err := json.Unmarshal([]byte(Schema), &root); err != nil {
		t.Fatal(err)
	}
	got, want := slices.Sorted(slices.Values(root.keys(""))), slices.Sorted(slices.Values(fieldKeys(reflect.TypeFor[Project](), "")))
	if !slices.Equal(got, want) {
		t.Errorf("schema: %v\nsettings: %v", got, want)
	}
}

func FuzzAllow(f *testing.F) {
	f.Add("[sandbox]\nread = ['/a'] # c\n[gates.a]\nrun = ['x']\n[[task]]")
	f.Add("[sandbox]\nread = ['/a'] # c\n[gates.a]\nrun = ['x']\n")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseBatch("f", []byte(text))
		before, err := ParseProject("f", []byte(text))
		if err != nil {
			return
		}
		after, err := ParseProject("f", Allow([]byte(text), "read", "/n"))
		if err == nil && (!slices.Contains(after.Sandbox.Read, "/n") || !reflect.DeepEqual(before.Gates, after.Gates)) {
			t.Fatalf("%q became %+v", text, after)
		}
	})
}
