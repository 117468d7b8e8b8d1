package payfile

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/payonce/payonce/payout"
)

const (
	head  = "id,asset,chain,amount,address\n"
	body  = "2291,USDT,ethereum,125.50,0xabc\nA-7,BTC,bitcoin,1234.125,bc1q\n"
	clean = head + body
)

var cleanOrders = []payout.Order{
	{ID: "2291", Asset: "USDT", Chain: "ethereum", Amount: "125.50", Address: "0xabc"},
	{ID: "A-7", Asset: "BTC", Chain: "bitcoin", Amount: "1234.125", Address: "bc1q"},
}

func read(t *testing.T, text string, opts Options) *File {
	t.Helper()
	f, err := Read(strings.NewReader(text), opts)
	require.NoError(t, err)
	return f
}

func refusal(t *testing.T, text string, opts Options) string {
	t.Helper()
	f, err := Read(strings.NewReader(text), opts)
	require.Error(t, err)
	require.Nil(t, f)
	return err.Error()
}

func replace(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func TestAFileAsSpreadsheetsSaveItGivesTheCleanOrders(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(replace(clean, ",", "\t", "\n", "\r\n"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":               clean,
		"semicolons":          replace(clean, ",", ";"),
		"tabs":                replace(clean, ",", "\t"),
		"decimal commas":      replace(clean, ",", ";", ".", ","),
		"quoted commas":       replace(clean, "125.50", `"125,50"`, "1234.125", `"1.234,125"`),
		"thousands":           replace(clean, "1234.125", `"1,234.125"`),
		"narrow spaces":       replace(clean, "1234.", "1\u202f234,", ",", ";", ".", ","),
		"apostrophes":         replace(clean, "1234", "1’234"),
		"CRLF":                replace(clean, "\n", "\r\n"),
		"CR":                  replace(clean, "\n", "\r"),
		"no last line end":    strings.TrimSpace(clean),
		"byte order mark":     "\ufeff" + replace(clean, "id", `"id"`),
		"Unicode text":        utf16,
		"header case":         "ID, Asset ,CHAIN,Amount,Address\u00a0\n" + body,
		"column order":        "address,amount,chain,asset,id\n0xabc,125.50,ethereum,USDT,2291\nbc1q,1234.125,bitcoin,BTC,A-7\n",
		"title":               "sep=,\n\"March; \"final\n,,,,\n\n" + clean,
		"empty rows":          replace(clean, "\n", "\n\n,,,,\n  \n"),
		"spaces":              replace(clean, ",", " , "),
		"pasted":              replace(clean, "0xabc", "\u200b0xabc\u200b", "125.50", "\u200e125.50"),
		"empty last column":   replace(clean, "\n", ",\n"),
		"empty cell by a tab": replace(clean, "id,", "id\tnote\t", "2291,", "2291\t\t", "A-7,", "A-7\tx\t", ",", "\t"),
		"numbered rows":       replace(clean, "id,", ",id,", "2291", "0,2291", "A-7", "1,A-7"),
		"leading zeros":       replace(clean, "2291", "002291"),
		"other encoding":      replace(clean, "address", "address,name", "0xabc", "0xabc,Jos\xe9", "bc1q", "bc1q,\"two\nlines\""),
	} {
		t.Run(name, func(t *testing.T) {
			var orders []payout.Order
			for _, row := range read(t, text, Options{}).Rows {
				orders = append(orders, row.Order)
			}
			assert.Equal(t, cleanOrders, orders)
		})
	}
}

func TestABadRowIsRefusedByLine(t *testing.T) {
	for row, cause := range map[string]string{
		",USDT,ethereum,1,0x1":                              "the id is empty",
		"9,USDT,ethereum,1,":                                "the address is empty",
		"9,USDT,ethereum,0.00,0x1":                          "not a positive number",
		"9,USDT,ethereum,-5,0x1":                            "not a positive number",
		"9,USDT,ethereum,$5,0x1":                            "not a positive number",
		"9,USDT,ethereum,1.2E+11,0x1":                       "exponent",
		"9,USDT,ethereum,1E-08,0x1":                         "exponent",
		"9,USDT,ethereum,####,0x1":                          "stands for an error",
		"9,USDT,ethereum,1,234.50,0x1":                      "the header has 5 cells and this row has 6",
		"9,USDT,ethereum,12":                                "this row has 4",
		"9,USDT,ethereum,1,#REF!":                           "stands for an error",
		"9,USDT,ethereum,1,0x 1":                            "may hold only",
		"9,USDT,ethereum,1,0x\u0430":                        `"0x\u0430" may hold only`,
		"9,USDT,ethereum,1,rAb?dt=7":                        "may hold only",
		"9,USDT,ethereum,1,0x\u200b1":                       "invisible",
		"9,usdt,ethereum,1,0x1":                             `is "USDT" on line 2`,
		"9,ＵＳＤＴ,ethereum,1,0x1":                             "plain ASCII",
		"caf\xe9,USDT,ethereum,1,0x1":                       "not UTF-8",
		"NULL,USDT,ethereum,1,0x1":                          "missing value",
		"1.2E+11,USDT,ethereum,1,0x1":                       "exponent",
		`"1,23457E+11",USDT,ethereum,1,0x1`:                 "exponent",
		"1234567890123450000,USDT,ethereum,1,0x1":           "looks rounded",
		"2292.0,USDT,ethereum,1,0x1":                        "formatted as a number",
		`"2,292",USDT,ethereum,1,0x1`:                       "formatted as a number",
		"2-Jan,USDT,ethereum,1,0x1":                         "a date",
		"'2292,USDT,ethereum,1,0x1":                         "wrapped",
		"Total,,,1359.625,":                                 "a row of totals",
		"Grand total,USDT,ethereum,125.50,0xabc":            "a row of totals",
		",,,1359.625,":                                      "the id is empty",
		"\ufeffID,Asset,Chain,Address,Amount":               "the header of line 1 stands here again",
		"2291,USDT,ethereum,125.51,0xabc":                   `order "2291" is also on line 2, with other details`,
		"02291,USDT,ethereum,125.50,0xabd":                  `order "2291" is also on line 2, with other details`,
		`9,USDT,ethereum,1,"0x1`:                            "quote",
		strings.Repeat("9", 256) + ",USDT,ethereum,1,0x1":   "over the limit",
		"9,USDT,ethereum,1,\"0x1\n10,USDT,ethereum,1,0x2\"": "takes in the lines below",
	} {
		t.Run(fmt.Sprintf("%.40s", row), func(t *testing.T) {
			text := refusal(t, clean+row+"\n", Options{})
			assert.Regexp(t, "^line 4: [^\n]*$", text)
			assert.Contains(t, text, cause)
		})
	}
}

func TestABadFileIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                     "the file is empty",
		"\ufeff\r\n":                           "the file is empty",
		head:                                   "no orders below the header on line 1",
		body:                                   "none of the first 50 lines is a header",
		"PK\x03\x04\x00\xff":                   "must be CSV",
		"March\nid;asset;network;amount\n":     "line 2: the header has no column named chain or address",
		"id,asset,chain,amount,address,Amount": `line 1: two columns are named "amount"`,
		body + head + "9,USDT,tron,1,T1\n":     "line 1: an order stands above the header on line 3",
		"id,asset,chain,address,amount,\n9,USDT,tron,T1,1,234\n": `line 2: column 6 holds "234" but has no name`,
	} {
		assert.Contains(t, refusal(t, text, Options{}), cause)
	}
}

func TestLinesAreCountedAsAnEditorCountsThem(t *testing.T) {
	text := "March\r\n\r\nid,asset,chain,amount,address,note\r\n1,USDT,tron,1,T1,\"a\r\nb\"\r\n\r\n2,USDT,tron,x,T2,\r\n3,USDT\r\n"
	assert.Regexp(t, `^line 7: the amount "x" .*\nline 8: the header has`, refusal(t, text, Options{}))
}

func TestOnlyTheFirstBadLinesAreListed(t *testing.T) {
	text := refusal(t, head+strings.Repeat("9,USDT,tron,x,T1\n", 1000), Options{})
	assert.Equal(t, 20, strings.Count(text, "\n"))
	assert.Contains(t, text, "and 980 more")
}

func TestAmountsThatCouldBeReadTwoWays(t *testing.T) {
	for _, tt := range []struct {
		amounts       string
		given         Mark
		want, refusal string
	}{
		{amounts: "1,234", refusal: `line 2: the amount "1,234" can be read two ways: as 1234 with --decimal point, or as 1.234 with --decimal comma`},
		{amounts: "20 1.234", refusal: `line 3: the amount "1.234" can be read two ways`},
		{amounts: "1.234 12.5", want: "1.234 12.5"},
		{amounts: "1,234 12,5", want: "1.234 12.5"},
		{amounts: "12.5 1,234", refusal: "line 3: the amount \"1,234\" can be read two ways"},
		{amounts: "12,5 1.234", refusal: "line 3: the amount \"1.234\" can be read two ways"},
		{amounts: "12.5 12,5", refusal: `line 3: the amount "12,5" does not fit the decimal point of line 2`},
		{amounts: "0,125 1234,567", want: "0.125 1234.567"},
		{amounts: "1,234,567", want: "1234567"},
		{amounts: "1,23,456.5", refusal: "not a positive number"},
		{amounts: "1,234 1.234", given: Point, want: "1234 1.234"},
		{amounts: "1,234 1.234", given: Comma, want: "1.234 1234"},
		{amounts: "12,5", given: Point, refusal: "does not fit --decimal point"},
	} {
		t.Run(tt.amounts+" "+string(tt.given), func(t *testing.T) {
			text := head
			for i, amount := range strings.Fields(tt.amounts) {
				text += fmt.Sprintf("o%d,USDT,tron,%q,T1\n", i, amount)
			}
			if tt.refusal != "" {
				assert.Contains(t, refusal(t, text, Options{Decimal: tt.given}), tt.refusal)
				return
			}
			var got []string
			for _, row := range read(t, text, Options{Decimal: tt.given}).Rows {
				got = append(got, string(row.Amount))
			}
			assert.Equal(t, tt.want, strings.Join(got, " "))
		})
	}
}

func TestIDsThatNoSpreadsheetChangedAreTaken(t *testing.T) {
	withID := func(id string) string { return head + id + ",USDT,tron,1,T1\n" }
	for _, id := range []string{"123456789012000", "1234567890123456789", "12e45678", "2027-01-04", "INV/2027/1", "summary"} {
		assert.Equal(t, id, read(t, withID(id), Options{}).Rows[0].ID)
	}
	for _, id := range []string{"1234567890123450", "2027.10"} {
		assert.Equal(t, id, read(t, withID(id), Options{ExactIDs: true}).Rows[0].ID)
	}
	assert.Contains(t, refusal(t, withID("1.2E+11"), Options{ExactIDs: true}), "exponent")
}

func TestAnOrderThatStandsTwiceCountsOnce(t *testing.T) {
	f := read(t, clean+"02291,USDT,ethereum,125.5,0xabc\n", Options{})
	assert.Len(t, f.Rows, 2)
	assert.Equal(t, []int{4}, f.Repeats)
	assert.Equal(t, 1, f.Index("A-7"))
}

func TestAMemoOrTagColumnMustBeMapped(t *testing.T) {
	with := func(column, cell string) string {
		return fmt.Sprintf("id,asset,chain,amount,address,%s\n1,XRP,ripple,5,rAb,%s\n2,XRP,ripple,5,rCd,\n", column, cell)
	}
	for _, column := range []string{"memo", "Tag", "MEMO/TAG", "dest_tag", "Destination Tag", "destinationtag", "walletMemo", "memo1"} {
		assert.Contains(t, refusal(t, with(column, "007"), Options{}), "--field")

		f := read(t, with(column, "007"), Options{Fields: map[string]string{strings.ToUpper(column): "tag"}})
		assert.Equal(t, map[string]any{"tag": "007"}, f.Rows[0].Extra)
		assert.Empty(t, f.Rows[1].Extra)
		assert.Empty(t, f.Ignored)
	}
	for _, column := range []string{"Stage", "percentage", "Customer name"} {
		assert.Equal(t, []string{column}, read(t, with(column, "x"), Options{}).Ignored)
	}

	mapped := func(column, field string) Options { return Options{Fields: map[string]string{column: field}} }
	assert.Contains(t, refusal(t, with("memo", "1.2E+11"), mapped("memo", "memo")), "line 2: the memo \"1.2E+11\" has an exponent")
	assert.Contains(t, refusal(t, with("memo", "7"), mapped("meno", "memo")), `no column named "meno"`)
	assert.Contains(t, refusal(t, with("memo", "7"), mapped("memo", "Amount")), "a field of its own")
	assert.Contains(t, refusal(t, with("memo", "7")+"1,XRP,ripple,5,rAb,8\n", mapped("memo", "memo")), "other details")
}

// endless repeats a text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestAFilePastALimitIsRefusedWithoutReadingOn(t *testing.T) {
	_, err := Read(io.MultiReader(strings.NewReader(head), endless("9")), Options{})
	assert.ErrorContains(t, err, "the row after line 1 is over the limit of 1 MiB")

	_, err = Read(io.MultiReader(strings.NewReader(head+strings.Repeat("9,USDT,tron,1,T1\n", MaxRows+1)), endless("9")), Options{})
	assert.EqualError(t, err, "line 200002 is past the limit of 200000 rows; split the file")
}

func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add("Title\r\n" + replace(clean, ",", ";", ".", ","))
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Read(strings.NewReader(text), Options{})
		if err != nil {
			return
		}
		var totals Totals
		for i, row := range file.Rows {
			again, err := row.Clean()
			require.NoError(t, err)
			require.Equal(t, row.Order, again)
			require.Equal(t, i, file.Index(row.ID))
			totals.Add(row.Order)
		}
	})
}

func TestIDsThatAnEncodingOrADateFormatChangedAreRefused(t *testing.T) {
	withID := func(id string) string { return head + id + ",USDT,tron,1,T1\n" }
	for cause, ids := range map[string][]string{
		"another encoding": {"MÃ¼ller-2027-01", "Ð²Ñ‹Ð¿Ð»Ð°Ñ‚Ð°-17", "РІС‹РїР»Р°С‚Р°-17", "M√ºller", "MĂĽller", "cittÃ\u00a0", "???????-17", "M?ller"},
		"a date": {
			"03. Dez", "03-déc", "03-déc.", "4-Okt", "04. Mrz", "Jan 27", "janv.-27", "4-ene", "04.янв", "4 January 2027", "1月4日",
			"1/4/2027 0:00", "1/4/27 12:00 AM", "04.01.2027 00:00", "2027-01-04 00:00:00", "04-01-2027", "2027/01/04", "12:30:00",
		},
	} {
		for _, id := range ids {
			assert.Regexp(t, "^line 2: .*"+cause, refusal(t, withID(id), Options{}), id)
			read(t, withID(id), Options{ExactIDs: true})
		}
	}
	for _, id := range []string{"Müller-2027-01", "выплата-17", "SÃO-1", "Łódź-3", "支払-17", "INV-17", "12-ABC", "market-27", "jan-2027-17", "12-34-56"} {
		assert.Equal(t, id, read(t, withID(id), Options{}).Rows[0].ID)
	}
}

func TestAnAmountThatACommaMayHaveSplitIsRefused(t *testing.T) {
	const noted = "id,asset,chain,address,amount,note\n1,USDT,tron,T1,"
	for _, text := range []string{noted + "1,250.00", noted + "12,500", noted + "12,50", noted + "1,2345", noted + "12,50000000", "id,asset,chain,amount,address,note\n1,USDT,tron,1,250.00,T1"} {
		assert.Regexp(t, "^line 2: .*split at its comma", refusal(t, text, Options{}))
	}
	for _, text := range []string{noted + "1.00,250.00", noted + "12,", replace(noted, ",", ";") + "1;250", head + "1,USDT,tron,1,250"} {
		read(t, text, Options{})
	}
	read(t, noted+"12,4471", Options{Decimal: Point})
	refusal(t, noted+"1,250", Options{Decimal: Comma})
}
