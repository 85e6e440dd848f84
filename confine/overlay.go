package confine

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/taskr-dev/taskr/confine/internal/stage"
)

// Overlay shows the files of Lower in Dir. Every change goes to Dir, and Lower is never written.
type Overlay struct {
	Dir, Lower string
	// Scratch is for the kernel. It lies on Dir's file system, and is removed afterwards.
	Scratch string
}

// Overlays are mounted for this process and for the sandboxes whose [Layout]
// names them, and all of those see each other's changes. No other process sees
// the mounts. A nil *Overlays has none. It is safe for concurrent use.
type Overlays struct {
	overlays []Overlay
	// own holds this process's mounts, by the Dir of their overlay.
	own     map[string]int
	mounter int // a process id

	mu      sync.Mutex // guards the channel, on which a request is followed by its answer
	channel stage.Channel
}

// Mount mounts overlays, whose directories must exist. None may be mounted already.
// It needs isolation Full, and a file system that can hold an overlay's changes.
func (p *Policy) Mount(overlays ...Overlay) (*Overlays, error) {
	if p.isolation != Full {
		return nil, errors.New("mount an overlay: that needs isolation full")
	}
	spec := stage.Spec{}
	for _, o := range overlays {
		if err := emptyDir(o.Scratch); err != nil {
			return nil, fmt.Errorf("mount an overlay: %w", err)
		}
		spec.Mounts = append(spec.Mounts, stage.Mount{Kind: stage.Overlay, Source: o.Lower, Target: o.Dir, Upper: o.Dir, Work: o.Scratch})
	}
	mounted := &Overlays{overlays: overlays, own: map[string]int{}}
	if err := mounted.startMounter(spec); err != nil {
		return nil, fmt.Errorf("mount an overlay: %w", err)
	}
	for _, o := range overlays {
		fd, err := mounted.clone(o.Dir)
		if err != nil {
			mounted.Close()
			return nil, err
		}
		mounted.own[o.Dir] = fd
	}
	return mounted, nil
}

func (o *Overlays) startMounter(spec stage.Spec) error {
	specFile, err := spec.File()
	if err != nil {
		return err
	}
	defer specFile.Close()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	host, guest, err := stage.Pair()
	if err != nil {
		return err
	}
	defer guest.Close()

	attr := stageAttr([]uintptr{null.Fd(), null.Fd(), null.Fd(), uintptr(guest), specFile.Fd()})
	inUserNamespace(attr.Sys)
	o.mounter, err = syscall.ForkExec(ownExecutable, []string{stage.MounterName}, attr)
	if err != nil {
		host.Close()
		return err
	}
	o.channel = host
	return nil
}

// clone returns a detached mount of the overlay at dir.
func (o *Overlays) clone(dir string) (fd int, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.channel.Send(stage.Message{Kind: stage.Clone, Text: dir}) // if the mounter has ended, its last message says why
	answer, err := o.channel.Receive()
	if err != nil {
		return 0, fmt.Errorf("mount %s: the process that held the overlay has ended", dir)
	}
	if answer.FD == stage.NoFD {
		return 0, errors.New(answer.Text)
	}
	return answer.FD, nil
}

// Path returns the path by which this process finds a directory as a sandbox sees it.
// That is dir itself, unless it is the Dir of an overlay.
func (o *Overlays) Path(dir string) string {
	if o == nil {
		return dir
	}
	fd, isOverlay := o.own[dir]
	if !isOverlay {
		return dir
	}
	// With the dot, the path does not end in a link.
	return stage.FDPath(fd) + "/."
}

// Close unmounts the overlays. Every run that uses them must have ended.
func (o *Overlays) Close() {
	if o == nil {
		return
	}
	for _, fd := range o.own {
		unix.Close(fd)
	}
	o.channel.Hangup()
	awaitExit(o.mounter)
	o.channel.Close()
	for _, overlay := range o.overlays {
		// The kernel leaves an unreadable directory in it, which would stop the user's rm and du.
		_ = stage.RemoveAll(overlay.Scratch)
	}
}

// inheritOverlays returns a mount of each of the layout's overlays for the runner, and names them in the spec.
func (r *run) inheritOverlays() ([]uintptr, error) {
	if r.layout.Overlays == nil {
		return nil, nil
	}
	var mounts []uintptr
	for _, overlay := range r.layout.Overlays.overlays {
		fd, err := r.layout.Overlays.clone(overlay.Dir)
		if err != nil {
			return nil, err
		}
		r.onCleanUp(func() { unix.Close(fd) })
		mounts = append(mounts, uintptr(fd))
		r.spec.Inherited = append(r.spec.Inherited, overlay.Dir)
	}
	return mounts, nil
}
