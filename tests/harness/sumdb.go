// Checks our checkpoints, proofs and tiles with Go's own verifiable log, and exits 1 if it objects.
//
//	sumdb proof KEY PROOF | growth KEY OLD PROOF | tiles KEY DIR
package main

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func read(path string) string { return string(must(os.ReadFile(path))) }

func open(signed string) tlog.Tree {
	key := must(note.NewVerifier(strings.TrimSpace(read(os.Args[2]))))
	lines := strings.Split(must(note.Open([]byte(signed), note.VerifierList(key))).Text, "\n")
	return tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
}

func split(path string) ([]string, tlog.Tree) {
	head, signed, _ := strings.Cut(read(path), "\n\n")
	return strings.Split(head, "\n"), open(signed)
}

func hashes(lines []string) (parsed []tlog.Hash) {
	for _, line := range lines {
		parsed = append(parsed, must(tlog.ParseHash(line)))
	}
	return parsed
}

type tiles string

func (tiles) Height() int                     { return 8 }
func (tiles) SaveTiles([]tlog.Tile, [][]byte) {}
func (dir tiles) ReadTiles(wanted []tlog.Tile) (data [][]byte, err error) {
	for _, tile := range wanted {
		data = append(data, dir.read(tile))
	}
	return data, nil
}

// tlog-tiles leaves the height out of a path, and calls the data tiles entries.
func (dir tiles) read(tile tlog.Tile) []byte {
	path := strings.NewReplacer("tile/8/data", "tile/entries", "tile/8/", "tile/").Replace(tile.Path())
	return []byte(read(string(dir) + "/" + path))
}

func checkTiles(dir tiles) {
	tree := open(read(string(dir) + "/checkpoint"))
	stored := tlog.TileHashReader(tree, dir)
	for first := int64(0); first < tree.N; first += 256 {
		width := tree.N - first
		if width > 256 {
			width = 256
		}
		bundle := dir.read(tlog.Tile{H: 8, L: -1, N: first / 256, W: int(width)})
		var indexes []int64
		for seq := first; seq < first+width; seq++ {
			indexes = append(indexes, tlog.StoredHashIndex(0, seq))
		}
		for _, leaf := range must(stored.ReadHashes(indexes)) {
			end := 2 + int(binary.BigEndian.Uint16(bundle))
			if tlog.RecordHash(bundle[2:end]) != leaf {
				log.Fatal("an entry does not hash to its leaf")
			}
			bundle = bundle[end:]
		}
	}
	fmt.Println(tree.N)
}

func main() {
	switch os.Args[1] {
	case "proof":
		lines, tree := split(os.Args[3])
		entry := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(lines[1], "extra ")))
		seq := must(strconv.ParseInt(strings.TrimPrefix(lines[2], "index "), 10, 64))
		check(tlog.CheckRecord(hashes(lines[3:]), tree.N, tree.Hash, seq, tlog.RecordHash(entry)))
	case "growth":
		old := open(read(os.Args[3]))
		lines, tree := split(os.Args[4])
		check(tlog.CheckTree(hashes(lines[1:]), tree.N, tree.Hash, old.N, old.Hash))
	case "tiles":
		checkTiles(tiles(os.Args[3]))
	default:
		log.Fatal("unknown check")
	}
}
