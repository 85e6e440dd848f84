package agent

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/taskr-dev/taskr/confine"
)

// choices is the word in a preset's commands that stands for the task's conversation and model.
const choices = "<choices>"

// Conversation is what an agent remembers of a task.
type Conversation struct {
	// ID is empty if the agent has not told it, and cannot be given one.
	ID string
	// Exists means that the next run continues it. Otherwise that run begins it.
	Exists bool
	// HasPrompt means that it holds what the agent has been asked so far.
	HasPrompt bool
}

// An archive describes how a preset keeps its conversations in its state directory.
type archive struct {
	// files is a pattern for the files that hold them.
	files string
	// identify returns the id of the conversation in a file, unless that is a subagent's or
	// has no message. It is nil for a database, which taskr does not look into.
	identify func(name string, entries []archiveEntry) string
	// beginFlag gives a new conversation its id. It is empty if the agent chooses.
	beginFlag string
	// resumeFlag takes the id of the one to continue. Without an id, latestFlag continues the last one.
	resumeFlag, latestFlag string
	// refusal is what the agent says before it exits, if it does not know the one to continue.
	refusal string
}

// An archiveEntry is a line of a conversation's file, with the fields that tell whose it is.
type archiveEntry struct {
	Type      string
	SessionID string
	Payload   struct {
		ID string
		// Source is a string, or an object for a subagent.
		Source json.RawMessage
	}
}

// History is what a task has recorded of its agent.
type History struct {
	// State is the agent's directory.
	State string
	// ID is that of the conversation, if it is known.
	ID string
	// HasFinished means that the agent has once ended well.
	HasFinished bool
}

// Conversation returns the one that a run is to continue or begin.
func (s *Session) Conversation(history History, interactive bool) Conversation {
	recorded := history.ID
	_, resume := s.commands(interactive)
	if resume == nil {
		return Conversation{}
	}
	if !slices.Contains(resume, choices) {
		return Conversation{ID: recorded, Exists: history.HasFinished, HasPrompt: history.HasFinished}
	}
	if !isID(recorded) {
		recorded = ""
	}
	found := s.archive.find(history.State, recorded)
	if !found.Exists {
		return s.NewConversation(interactive)
	}
	isRecorded := recorded != "" && found.ID == recorded
	found.HasPrompt = isRecorded || history.HasFinished
	return found
}

// NewConversation returns one that a run is to begin.
func (s *Session) NewConversation(interactive bool) Conversation {
	if s.archive.beginFlag == "" || !s.IsPreset(interactive) {
		return Conversation{}
	}
	return Conversation{ID: newUUID()}
}

// RefusedToContinue reports whether the output of a failed run says that the agent does not know the conversation.
// Its files cannot tell: Gemini CLI, for one, takes a prompt back if the request for it fails.
func (s *Session) RefusedToContinue(output string) bool {
	return s.archive.refusal != "" && strings.Contains(output, s.archive.refusal)
}

// IsPreset reports whether a run has one of the commands that taskr knows.
func (s *Session) IsPreset(interactive bool) bool {
	begin, _ := s.commands(interactive)
	return slices.Contains(begin, choices)
}

// commands returns how the agent begins a conversation, and how it continues one, which is nil if it cannot.
func (s *Session) commands(interactive bool) (begin, resume []string) {
	if interactive {
		return s.Interactive, s.InteractiveResume
	}
	return s.Run, s.Resume
}

// SetCommand makes a command run the agent. It must follow [Session.Join].
func (s *Session) SetCommand(command *confine.Command, c Conversation, interactive bool) {
	args, resume := s.commands(interactive)
	if c.Exists {
		args = resume
	}
	command.Args = args
	at := slices.Index(args, choices)
	if at < 0 {
		return // it is the user's own command, which gets the model from the agent's settings
	}
	var chosen []string
	switch {
	case c.Exists && c.ID != "":
		chosen = []string{s.archive.resumeFlag, c.ID}
	case c.Exists:
		chosen = []string{s.archive.latestFlag}
	case c.ID != "":
		chosen = []string{s.archive.beginFlag, c.ID}
	}
	if s.Model != "" {
		chosen = append(chosen, "--model="+s.Model)
	}
	command.Args = slices.Concat(args[:at], chosen, args[at+1:])
	command.Options = s.options
}

// MessageArguments returns what makes an interactive agent begin with a message, or nil if that has to be typed.
func (s *Session) MessageArguments(message string) []string {
	const longestArgument = 100 << 10 // the kernel takes 128 KiB
	if !s.IsPreset(true) || s.needsTyping || len(message) > longestArgument || strings.Contains(message, "\x00") {
		return nil
	}
	return []string{"--", message}
}

// find returns the recorded conversation if the agent still has it, and otherwise its latest.
// Confined code has written the directory, so no link out of it is followed.
func (a archive) find(state, recorded string) Conversation {
	root, err := os.OpenRoot(state)
	if err != nil {
		return Conversation{}
	}
	defer root.Close()
	names, err := fs.Glob(nonBlockingFS{root}, a.files)
	if err != nil || len(names) == 0 {
		return Conversation{}
	}
	if a.identify == nil {
		return Conversation{ID: recorded, Exists: true}
	}
	var latest Conversation
	var latestTime time.Time
	for _, name := range names {
		entries, modified := readEntries(nonBlockingFS{root}, name)
		id := a.identify(name, entries)
		switch {
		case !isID(id):
		case id == recorded:
			return Conversation{ID: id, Exists: true}
		case modified.After(latestTime):
			latest = Conversation{ID: id, Exists: true}
			latestTime = modified
		}
	}
	return latest
}

// A nonBlockingFS never waits for a named pipe.
type nonBlockingFS struct{ root *os.Root }

func (f nonBlockingFS) Open(name string) (fs.File, error) {
	return f.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// readEntries returns as many of a file's first entries as can be read.
func readEntries(files fs.FS, name string) (entries []archiveEntry, modified time.Time) {
	const (
		maxEntries = 50
		maxBytes   = 16 << 20 // the first message may be a prompt of 1 MiB, escaped and repeated
	)
	file, err := files.Open(name)
	if err != nil {
		return nil, time.Time{}
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, time.Time{}
	}
	lines := bufio.NewScanner(io.LimitReader(file, maxBytes))
	lines.Buffer(nil, maxBytes)
	for len(entries) < maxEntries && lines.Scan() {
		var entry archiveEntry
		_ = json.Unmarshal(lines.Bytes(), &entry) // a line of another form leaves its fields empty
		entries = append(entries, entry)
	}
	return entries, info.ModTime()
}

func hasUserMessage(entries []archiveEntry) bool {
	return slices.ContainsFunc(entries, func(entry archiveEntry) bool { return entry.Type == "user" })
}

// isID reports whether a word that the agent wrote is fit to be an argument.
func isID(word string) bool { return regexp.MustCompile(`^\w[\w-]{0,99}$`).MatchString(word) }

// newUUID returns a random one, of version 4.
func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	b[6] = b[6]&0x0f | 0x40
	b[8] = b[8]&0x3f | 0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
