package workspace

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/taskr-dev/taskr/gitsafe"
	"github.com/taskr-dev/taskr/task/internal/config"
)

// copyIn brings each file once, so that the task's edits to it stay.
func (tx *Tx) copyIn(copies []config.Copy) error {
	r := &tx.Record
	for _, file := range copies {
		if slices.Contains(r.Copied, file.Path) {
			continue
		}
		if err := tx.withholdContent(file.Data); err != nil {
			return fmt.Errorf("copy %s: %w", file.Path, err)
		}
		if err := file.Put(tx.worktree(), r.Tree); err != nil {
			return err
		}
		r.Copied = append(r.Copied, file.Path)
		if err := tx.save(); err != nil {
			return err
		}
	}
	return nil
}

// withholdContent keeps new files with this content out of the task's commits.
// What the tree has anyway, as after `cp .env.example .env`, is no secret.
func (tx *Tx) withholdContent(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	blobs := map[gitsafe.Hash]int64{}
	// Git may convert the line endings when it stores the file.
	for _, form := range [][]byte{data, bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))} {
		size := int64(len(form))
		sum := gitsafe.NewBlobHash(size)
		sum.Write(form)
		blob := gitsafe.Hash(sum.Sum(nil))
		isCommitted, err := tx.treeHasBlob(blob)
		if err != nil || isCommitted {
			return err
		}
		blobs[blob] = size
	}
	if tx.Record.CopiedBlobs == nil {
		tx.Record.CopiedBlobs = map[gitsafe.Hash]int64{}
	}
	maps.Copy(tx.Record.CopiedBlobs, blobs)
	return nil
}

func (tx *Tx) treeHasBlob(blob gitsafe.Hash) (bool, error) {
	if !tx.task.objects.Has(blob) {
		return false, nil
	}
	files, err := tx.task.objects.Files(tx.Record.Tree)
	return slices.ContainsFunc(files, func(file gitsafe.Entry) bool { return file.Hash == blob }), err
}

// noteNewCopies treats the files in which a copied file's content has turned up
// as copied files themselves, so that they stay out after an edit too.
func (tx *Tx) noteNewCopies() {
	r := &tx.Record
	found := slices.DeleteFunc(tx.worktree().ExcludedByContent(), func(path string) bool { return slices.Contains(r.Copied, path) })
	if len(found) == 0 {
		return
	}
	r.Copied = append(r.Copied, found...)
	tx.task.report.Notice("these have the content of a file that `copy` brought in, so they stay out of commits: " + gitsafe.JoinPaths(found))
}
