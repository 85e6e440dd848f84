package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/task"
)

func newSchemaCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of taskr.toml",
		Args:  arguments(),
		RunE: func(*cobra.Command, []string) error {
			if _, err := a.process.Stdout.WriteString(task.Schema()); err != nil {
				return fmt.Errorf("print the schema: %w", err)
			}
			return nil
		},
	}
}

func newLoginCommand(a *app) *cobra.Command {
	var subscription bool
	cmd := &cobra.Command{
		Use:   "login AGENT",
		Short: "Store an agent's key or long-lived token",
		Long: `Login reads a key from stdin, or asks for it. The key never enters a sandbox.

With --subscription it copies the agent's own login file instead. All of that agent's
tasks then share the copy, and the agent can read it.`,
		Args:              arguments("AGENT"),
		ValidArgsFunction: completeAgents(),
		RunE: func(_ *cobra.Command, args []string) error {
			account, err := task.OpenAccount(a.taskOptions())
			if err != nil {
				return err
			}
			if subscription {
				return a.copyLoginFile(account, args[0])
			}
			return a.storeKey(account, args[0])
		},
	}
	cmd.Flags().BoolVar(&subscription, "subscription", false, "share the agent's own login file")
	return cmd
}

type loginDocument struct {
	Agent string `json:"agent"`
}

func (a *app) copyLoginFile(account *task.Account, agent string) error {
	source, err := account.LoginSubscription(agent)
	if err != nil {
		return err
	}
	return printResult(a, loginDocument{Agent: agent}, func(loginDocument) {
		a.printer.Out.Linef("copied %s; the token rotates, so sign in again for use outside taskr", ui.Escape(source))
	})
}

func (a *app) storeKey(account *task.Account, agent string) error {
	key, err := a.readKey()
	if err != nil {
		return fmt.Errorf("read the key: %w", err)
	}
	if err := account.Login(agent, string(key)); err != nil {
		return err
	}
	return printResult(a, loginDocument{Agent: agent}, func(loginDocument) { a.printer.Out.Line("stored the key") })
}

// readKey asks for the key without echoing it, or reads it from a pipe.
func (a *app) readKey() ([]byte, error) {
	const maxKeyBytes = 64 << 10

	stdin := a.process.Stdin
	if !ui.IsTerminal(stdin) {
		return io.ReadAll(io.LimitReader(stdin, maxKeyBytes))
	}
	a.printer.Err.Ask("Key: ")
	defer a.printer.Err.Line("") // the user's Enter is not echoed either
	return term.ReadPassword(int(stdin.Fd()))
}
