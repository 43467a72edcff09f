package fencepost

import "context"

const defaultLimit = 100

// PageOptions select one page of a list.
type PageOptions struct {
	// Limit is at most 1,000. The default is 100.
	Limit int
	// Cursor is the NextCursor of the page before.
	Cursor string
}

func (o PageOptions) fields() fields { return fields{"limit": o.Limit, "cursor": o.Cursor} }

// fullPage follows the cursor until it has as many rows as the limit or the list ends, since the
// server may end a page early to limit its size or cost. parts returns a page's rows and its
// cursor.
func fullPage[Page, Row any](ctx context.Context, c *Client, list call, parts func(*Page) (*[]Row, string)) (*Page, error) {
	limit, _ := list.fields["limit"].(int)
	if limit == 0 {
		limit = defaultLimit
	}
	found := []Row{}
	for {
		page, err := perform[Page](ctx, c, list)
		if err != nil {
			return nil, err
		}
		rows, cursor := parts(page)
		found = append(found, *rows...)
		if cursor == "" || len(found) >= limit {
			*rows = found
			return page, nil
		}
		list.fields["cursor"], list.fields["limit"] = cursor, limit-len(found)
	}
}

func (p *LeasePage) parts() (*[]LeaseRecord, string)       { return &p.Leases, p.NextCursor }
func (p *ResourcePage) parts() (*[]ResourceStatus, string) { return &p.Resources, p.NextCursor }
func (p *KeyPage) parts() (*[]Key, string)                 { return &p.Keys, p.NextCursor }
func (p *AuditPage) parts() (*[]AuditEntry, string)        { return &p.Entries, p.NextCursor }
func (p *UsageBreakdown) parts() (*[]UsageRow, string)     { return &p.Rows, p.NextCursor }
