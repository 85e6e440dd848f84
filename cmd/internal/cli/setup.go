package cli

import (
	"cmp"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/taskr-dev/taskr/cmd/internal/ui"
	"github.com/taskr-dev/taskr/confine"
	"github.com/taskr-dev/taskr/task"
)

func (a *app) initialise() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Detect the project, and write and trust taskr.toml", Args: cobra.NoArgs,
		RunE: a.inProject(func(_ *cobra.Command, p *task.Project, _ []string) error {
			path, text, err := p.Init()
			if err != nil {
				return err
			}
			return present(a, map[string]string{"path": path, "settings": text}, func(map[string]string) {
				a.Out.Line("wrote " + ui.Plain(path) + ":\n")
				shown := a.Out.Captured("  ")
				_, _ = io.WriteString(shown, text)
				a.Out.Line("")
				a.Out.Next("taskr gate")
			})
		}),
	}
}

func (a *app) accept() *cobra.Command {
	return &cobra.Command{
		Use: "trust", Short: "Accept the grants in taskr.toml", Args: cobra.NoArgs,
		Long: "Trust covers [sandbox] and [agents] exactly as they are now. Gates need none: they run confined.",
		RunE: a.inProject(func(_ *cobra.Command, p *task.Project, _ []string) error {
			grants, err := p.Trust()
			if err != nil {
				return err
			}
			return present(a, append([]string{}, grants...), func(lines []string) {
				if len(lines) == 0 {
					a.Out.Line("there are no grants to accept")
				}
				for _, line := range lines {
					a.Out.Line("accepted " + ui.Plain(line))
				}
			})
		}),
	}
}

func (a *app) allow() *cobra.Command {
	kinds := []string{"read", "write", "network", "env"}
	c := &cobra.Command{
		Use: "allow", Short: "Add a grant to taskr.toml", Args: cobra.NoArgs,
		Example: "  taskr allow --network pkgs.example.com\n  taskr allow --read ~/sdk --env DATABASE_URL",
		RunE: a.inProject(func(c *cobra.Command, p *task.Project, _ []string) error {
			var grants []confine.Grant
			for _, kind := range kinds {
				values, _ := c.Flags().GetStringArray(kind)
				for _, value := range values {
					if (kind == "read" || kind == "write") && value != "" && !strings.HasPrefix(value, "~") {
						value, _ = filepath.Abs(value)
					}
					grants = append(grants, confine.Grant{Kind: kind, Value: value, Origin: "the command line"})
				}
			}
			if err := p.Allow(grants); err != nil {
				return err
			}
			return present(a, grants, func(all []confine.Grant) {
				for _, g := range all {
					a.Out.Linef("allowed %s %s", g.Kind, ui.Plain(g.Value))
				}
			})
		}),
	}
	for i, help := range []string{"let `PATH` be read", "let `PATH` be written", "let `HOST[:PORT]` be reached", "pass the variable `NAME` through"} {
		c.Flags().StringArray(kinds[i], nil, help)
	}
	c.MarkFlagsOneRequired(kinds...)
	return c
}

func (a *app) login() *cobra.Command {
	var subscription bool
	c := &cobra.Command{
		Use: "login AGENT", Short: "Store an agent's key or long-lived token",
		Long: `Login reads a key from stdin, or asks for it. The key never enters a sandbox.

With --subscription it copies the agent's own sign-in instead. All of that agent's
tasks then share that one file, and the agent can read it.`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: agentNames(),
		RunE: a.does(func(_ *cobra.Command, args []string) error {
			account, err := task.OpenAccount(a.options())
			said := "stored the key"
			if err == nil && subscription {
				said, err = account.LoginSubscription(args[0])
				said = "copied " + ui.Plain(said) + "; the token rotates, so sign in again for use outside taskr"
			} else if err == nil {
				key, readErr := a.readKey()
				err = cmp.Or(readErr, account.Login(args[0], key))
			}
			if err != nil {
				return err
			}
			return present(a, map[string]string{"agent": args[0]}, func(map[string]string) { a.Out.Line(said) })
		}),
	}
	c.Flags().BoolVar(&subscription, "subscription", false, "share the agent's own login file")
	return c
}

func (a *app) readKey() (string, error) {
	if !ui.IsTerminal(a.Stdin) {
		key, err := io.ReadAll(io.LimitReader(a.Stdin, 64<<10))
		return string(key), err
	}
	_, _ = a.Stderr.WriteString("Key: ")
	defer a.Err.Line("")
	key, err := term.ReadPassword(int(a.Stdin.Fd()))
	return string(key), err
}

func (a *app) policy() *cobra.Command {
	var name string
	c := &cobra.Command{
		Use: "policy", Short: "Print all that a run may read, write and reach, and why", Args: cobra.NoArgs,
		RunE: a.inProject(func(_ *cobra.Command, p *task.Project, _ []string) error {
			grants, err := p.Grants(name)
			if err != nil {
				return err
			}
			type document struct {
				Isolation confine.Isolation `json:"isolation"`
				Grants    []confine.Grant   `json:"grants"`
			}
			return present(a, document{p.Isolation(), grants}, func(document) {
				rows := [][]string{a.Out.Header("KIND", "FROM", "GRANT")}
				for _, g := range grants {
					rows = append(rows, []string{g.Kind, ui.Plain(g.Origin), ui.Plain(g.Value)})
				}
				a.Out.Linef("%s\nisolation %s", ui.Table("", rows), p.Isolation())
			})
		}),
	}
	c.Flags().StringVar(&name, "task", "", "show the policy of the task `NAME`")
	completeWith(c, "task", a.taskNames())
	return c
}

func (a *app) schema() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of taskr.toml", Args: cobra.NoArgs,
		RunE: a.does(func(*cobra.Command, []string) error {
			_, err := a.Stdout.WriteString(task.Schema())
			return err
		}),
	}
}
