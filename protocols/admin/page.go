package admin

// page collects one page of a collection.
type page struct {
	call                     *call
	meta                     meta
	data, collections, links []attributes
}

// newPage takes the number of objects in the whole collection.
func (c *call) newPage(count int) *page {
	p := &page{call: c, data: []attributes{}, collections: []attributes{}, links: []attributes{}}
	if c.query.conditions == nil {
		p.meta.Count = &count
	}
	return p
}

func (p *page) full() bool { return len(p.data) == p.call.query.count }

// continueAt says that the next page starts at the named object.
func (p *page) continueAt(name string) { p.meta.Paging = nextPage(p.call.request, name) }

// add takes an object if it meets the query's conditions.
func (p *page) add(v view) error {
	q := &p.call.query
	wanted, err := q.conditions.hold(v)
	if wanted && err == nil {
		err = q.selection.apply(&v)
		p.data, p.collections, p.links = append(p.data, v.data), append(p.collections, v.collections), append(p.links, v.links)
	}
	return err
}

func (p *page) response() *response {
	answer := &response{Data: p.data, Links: p.links, Meta: p.meta}
	if p.call.api == monitorAPI {
		answer.Collections = p.collections
	}
	return answer
}
