package ui

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestDiffWriterLeavesOutOnlyBinaryData(t *testing.T) {
	const (
		before = "diff --git a/logo.png b/logo.png\nGIT binary patch\n"
		data   = "literal 6\nNcmeAS@N;8e1ONpT0dfEU\n\nliteral 0\nHcmV?d00001\n\n"
		after  = "diff --git a/a b/a\n+GIT binary patch\n+HcmV?d00001\n"
	)
	file, err := os.Create(filepath.Join(t.TempDir(), "shown"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	stream := &Stream{printer: &Printer{}, file: file}
	if _, err := io.WriteString(stream.DiffWriter(), before+data+after); err != nil {
		t.Fatal(err)
	}
	shown, err := os.ReadFile(file.Name())
	if err != nil || string(shown) != before+after {
		t.Errorf("it shows %q, %v", shown, err)
	}
}
