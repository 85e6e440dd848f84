package agent

// Presets lists the built-in agents, each named as its program is.
func Presets() []string { return []string{"claude", "codex", "gemini", "opencode"} }

// presets returns the built-in agents, each of which has a file in this package.
// Their own sandboxes cannot nest inside taskr's, so each is switched off.
func presets() map[string]Agent {
	return map[string]Agent{
		"claude":   claudePreset(),
		"codex":    codexPreset(),
		"gemini":   geminiPreset(),
		"opencode": opencodePreset(),
	}
}

// A program is what taskr knows of an agent's own settings. Its methods are called in this order.
type program interface {
	// load reads the user's settings. It names every file of theirs that any later step may read.
	load(own *ownSetup)
	// connect finds the way to the model that the agent would take without taskr.
	connect(s *Session) error
	// configure says what the agent needs in one sandbox.
	configure(s *Session, needs *setup) error
}
