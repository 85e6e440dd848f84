package cgroup

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"

	manager "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const slice = "taskr.slice"

// systemd is a connection to the manager that has delegated a scope.
type systemd struct {
	conn  *manager.Conn
	scope string
}

// connect dials the socket itself, since the library would start a program to find the bus.
func connect(socket string) (*manager.Conn, error) {
	bus, err := dbus.Dial("unix:path=" + dbus.EscapeBusAddressValue(socket))
	if err != nil {
		return nil, err
	}
	err = bus.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Geteuid()))})
	if err == nil {
		err = bus.Hello()
	}
	if err != nil {
		bus.Close()
		return nil, err
	}
	return manager.NewConnection(func() (*dbus.Conn, error) { return bus, nil })
}

func (t *Tree) openScope(ctx context.Context, socket string, keeper int) error {
	conn, err := connect(socket)
	if err != nil {
		return fmt.Errorf("reach systemd at %s: %w", socket, err)
	}
	t.systemd = &systemd{conn: conn, scope: newTreeName()}
	if err := t.systemd.startScope(ctx, keeper); err != nil {
		return fmt.Errorf("ask systemd for a scope: %w", err)
	}
	scope, err := groupOf(strconv.Itoa(keeper))
	if err != nil {
		return fmt.Errorf("find the scope: %w", err)
	}
	if filepath.Base(string(scope)) != t.systemd.scope {
		return fmt.Errorf("systemd has made %s, and left its process in %s", t.systemd.scope, scope)
	}
	t.group = scope
	if err := os.Mkdir(string(t.helpers()), 0o755); err != nil {
		return err
	}
	return t.helpers().adopt(keeper)
}

func (s *systemd) startScope(ctx context.Context, keeper int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	properties := []manager.Property{
		manager.PropDescription("Confined runs of taskr"),
		manager.PropSlice(slice),
		manager.PropPids(uint32(keeper)),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		// systemd's default would be shared by all runs of a batch, and can lie below the limit for one.
		{Name: "TasksMax", Value: dbus.MakeVariant(uint64(math.MaxUint64))},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
	ended := make(chan string, 1)
	if _, err := s.conn.StartTransientUnitContext(ctx, s.scope, "fail", properties, ended); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case result := <-ended:
		if result != "done" {
			return fmt.Errorf("the job ended as %q", result)
		}
		return nil
	}
}

// limitSlice sets the total until the manager ends. What was written to the cgroup would go with systemd's next reload.
func (s *systemd) limitSlice(ctx context.Context, bytes int64) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	value := uint64(bytes)
	if bytes == noLimit {
		value = math.MaxUint64
	}
	const untilReboot = true
	limit := manager.Property{Name: "MemoryMax", Value: dbus.MakeVariant(value)}
	if err := s.conn.SetUnitPropertiesContext(ctx, slice, untilReboot, limit); err != nil {
		return fmt.Errorf("ask systemd to limit %s: %w", slice, err)
	}
	return nil
}

// attach moves a process that lies outside the manager's cgroups, as those of an ssh session do.
func (s *systemd) attach(ctx context.Context, to group, pid int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.conn.AttachProcessesToUnit(ctx, s.scope, "/"+filepath.Base(string(to)), []uint32{uint32(pid)}); err != nil {
		return fmt.Errorf("ask systemd to move the sandbox into %s: %w", s.scope, err)
	}
	return nil
}
