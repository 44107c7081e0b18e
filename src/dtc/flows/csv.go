package flows

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// csvRecords hands the CSV reader one record at a time, since it sets no bound of its own on a record's length.
type csvRecords struct {
	lines  *lines
	record bytes.Buffer
	reader *csv.Reader
	header []string
	// position holds the index of each column in a record.
	position [columnCount]int
}

func newCSV(lines *lines, header []byte) *csvRecords {
	c := &csvRecords{lines: lines}
	c.reader = csv.NewReader(&c.record)
	c.reader.ReuseRecord = true
	c.reader.FieldsPerRecord = -1
	if i := bytes.IndexAny(header, ",;\t"); i >= 0 {
		c.reader.Comma = rune(header[i])
	}
	c.reader.TrimLeadingSpace = c.reader.Comma != '\t'
	return c
}

func (c *csvRecords) decode(line []byte, into *row) (bool, error) {
	fields, err := c.split(line)
	switch {
	case err != nil:
		return false, err
	case !slices.ContainsFunc(fields, func(field string) bool { return field != "" }): // a spreadsheet's empty row
		return false, nil
	case c.header == nil:
		return false, c.readHeader(fields)
	case slices.Equal(fields, c.header): // files were joined
		return false, nil
	case len(fields) != len(c.header):
		return false, fmt.Errorf("column %s: the row has %d fields and the header %d",
			c.columnAt(min(len(fields), len(c.header))), len(fields), len(c.header))
	}
	for column, i := range c.position {
		into[column] = fields[i]
	}
	return true, nil
}

func (c *csvRecords) split(line []byte) ([]string, error) {
	// ClickHouse separates by tabs without quoting, so the quotes of its labels are plain text.
	if c.reader.Comma == '\t' && line[0] != '"' && !bytes.Contains(line, []byte("\t\"")) {
		return splitAtTabs(string(line)), nil
	}
	c.record.Reset()
	c.record.Write(bytes.TrimRight(line, " "))
	// A quoted field may go on over several lines. If it never ends, the reader says where it began.
	for quotes := bytes.Count(line, []byte(`"`)); quotes%2 == 1; quotes += bytes.Count(line, []byte(`"`)) {
		var err error
		if line, err = c.lines.next(); err != nil || c.record.Len()+len(line) >= MaxLineBytes {
			break
		}
		c.record.WriteByte('\n')
		c.record.Write(line)
	}
	fields, err := c.reader.Read()
	if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
		return nil, fmt.Errorf("column %s: %w", c.columnAt(len(fields)), syntax.Err)
	}
	return fields, err
}

var tabEscapes = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\r`, "\r", `\'`, "'")

func splitAtTabs(line string) []string {
	fields := strings.Split(strings.TrimRight(line, " "), "\t")
	for i, field := range fields {
		if field == `\N` { // NULL
			fields[i] = ""
		} else if strings.Contains(field, `\`) {
			fields[i] = tabEscapes.Replace(field)
		}
	}
	return fields
}

func (c *csvRecords) columnAt(i int) string {
	if i < len(c.header) {
		if column, ok := columnNamed(c.header[i]); ok {
			return columnNames[column]
		}
	}
	return fmt.Sprint(i + 1)
}

func (c *csvRecords) readHeader(fields []string) error {
	var found [columnCount]bool
	for i, name := range fields {
		if column, ok := columnNamed(name); ok {
			if found[column] {
				return fmt.Errorf("the header has the column %s twice", columnNames[column])
			}
			found[column], c.position[column] = true, i
		}
	}
	var missing []string
	for column, name := range columnNames {
		if !found[column] {
			missing = append(missing, name)
		}
	}
	if len(missing) == len(columnNames) {
		return fmt.Errorf("this is neither a JSON object nor a CSV header with the columns %s", strings.Join(missing, ", "))
	}
	if missing != nil {
		return fmt.Errorf("the header lacks %s", strings.Join(missing, ", "))
	}
	c.header = slices.Clone(fields)
	return nil
}
