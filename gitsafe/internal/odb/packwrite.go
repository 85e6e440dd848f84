package odb

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/storer"
)

// tempPackPrefix starts the name of an unfinished pack or index. It is not
// git's "tmp_", because git prune deletes such files.
const tempPackPrefix = ".taskr-"

// WritePack stores some of source's objects as one pack.
func (db *DB) WritePack(source storer.EncodedObjectStorer, ids []plumbing.Hash) error {
	if db.writeDir == "" {
		return errReadOnly
	}
	dir := packDir(db.writeDir)
	if err := db.sharing.MkdirAll(dir); err != nil {
		return fmt.Errorf("write a pack: %w", err)
	}

	tempPack, err := db.writeTemp(dir, tempPackPrefix, func(file io.Writer) error {
		// Searching for deltas would load each object into memory.
		const deltaWindow, useRefDeltas = 0, false
		_, err := packfile.NewEncoder(file, source, useRefDeltas).Encode(ids, deltaWindow)
		return err
	})
	if err != nil {
		return fmt.Errorf("write a pack: %w", err)
	}
	defer os.Remove(tempPack)

	index, err := indexPack(tempPack)
	if err != nil {
		return fmt.Errorf("index the new pack: %w", err)
	}
	tempIndex, err := db.writeTemp(dir, tempPackPrefix, func(file io.Writer) error {
		_, err := idxfile.NewEncoder(file).Encode(index)
		return err
	})
	if err != nil {
		return fmt.Errorf("write the new pack's index: %w", err)
	}
	defer os.Remove(tempIndex)

	// The index goes last, because readers find a pack by it.
	path := filepath.Join(dir, fmt.Sprintf("pack-%x%s", index.PackfileChecksum, packSuffix))
	if err := db.link(tempPack, path); err != nil {
		return fmt.Errorf("install the new pack: %w", err)
	}
	if err := db.link(tempIndex, indexPath(path)); err != nil {
		return fmt.Errorf("install the new pack's index: %w", err)
	}
	return nil
}

// indexPack builds the index of a pack that has no deltas, without holding any
// object in memory.
func indexPack(path string) (*idxfile.MemoryIndex, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	scanner := packfile.NewScanner(file)
	_, count, err := scanner.Header()
	if err != nil {
		return nil, err
	}
	var index idxfile.Writer
	for range count {
		header, err := scanner.NextObjectHeader()
		if err != nil {
			return nil, err
		}
		hasher := plumbing.NewHasher(header.Type, header.Length)
		_, crc, err := scanner.NextObject(hasher)
		if err != nil {
			return nil, err
		}
		index.Add(hasher.Sum(), uint64(header.Offset), crc)
	}
	checksum, err := scanner.Checksum()
	if err != nil {
		return nil, err
	}
	if err := index.OnFooter(checksum); err != nil {
		return nil, err
	}
	return index.Index()
}
