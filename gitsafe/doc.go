// Package gitsafe does git's work on the host without running git.
//
// It is a storage back end for go-git: it reads and writes a repository's files
// itself, and go-git decodes and encodes the commits, trees and tags in them.
//
// It obeys no hook, filter, driver or program named in a configuration, and
// reads only a few settings, as data. Every object read is checked against its
// hash, and every imported one against the rules of git fsck --strict. Refs and
// the index are changed under git's own lock files, so it is safe beside a
// running git.
//
// It reads SHA-1 repositories with loose and packed refs. It does not fetch,
// merge or produce diff text.
package gitsafe
