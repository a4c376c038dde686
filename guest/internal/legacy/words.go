package legacy

import (
	"errors"
	"strings"
)

// splitWords splits a command line by a shell's quoting rules and expands
// nothing. It serves images that have no shell.
func splitWords(line string) ([]string, error) {
	var (
		words  []string
		word   []byte
		inWord bool
		quote  byte
	)
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'':
			if i++; i == len(line) {
				return nil, errors.New("the command ends with a lone backslash")
			}
			if quote == '"' && strings.IndexByte("\"\\$`", line[i]) < 0 {
				word = append(word, c)
			}
			word, inWord = append(word, line[i]), true
		case quote != 0:
			word = append(word, c)
		case c == '\'' || c == '"':
			quote, inWord = c, true
		case strings.IndexByte(" \t\r\n", c) < 0:
			word, inWord = append(word, c), true
		case inWord:
			words, word, inWord = append(words, string(word)), word[:0], false
		}
	}
	if quote != 0 {
		return nil, errors.New("the command has an unclosed quote")
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, nil
}
