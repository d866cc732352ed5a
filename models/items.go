package models

import "database/sql"

// Item is a value in the store that all threads share.
type Item struct {
	Namespace string // its labels, with a dot between them
	Key       string
	Value     string // JSON
	Created   Time
	Updated   Time
}

// Item returns an item by its key.
func (r Reader) Item(namespace, key string) (Item, error) {
	if err := r.lockItems(namespace); err != nil {
		return Item{}, err
	}
	return one[Item](r.db.Where("namespace = ? AND key = ?", namespace, key))
}

// Items returns a namespace's items whose keys start with prefix, in no order.
func (r Reader) Items(namespace, prefix string) ([]Item, error) {
	if err := r.lockItems(namespace); err != nil {
		return nil, err
	}
	return all[Item](r.db.Where("namespace = ? AND substr(key, 1, length(?)) = ?", namespace, prefix, prefix))
}

// PutItem inserts an item or replaces its value.
func (tx *Tx) PutItem(namespace, key string, value []byte) error {
	if err := tx.lockItems(namespace); err != nil {
		return err
	}
	now := Now()
	return tx.db.Exec(`INSERT INTO items (namespace, key, value, created, updated) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (namespace, key) DO UPDATE SET value = excluded.value, updated = excluded.updated`,
		namespace, key, string(value), now, now).Error
}

// DeleteItem removes an item, if it is there.
func (tx *Tx) DeleteItem(namespace, key string) error {
	if err := tx.lockItems(namespace); err != nil {
		return err
	}
	return tx.db.Exec("DELETE FROM items WHERE namespace = ? AND key = ?", namespace, key).Error
}

// lockItems keeps other writes from a namespace, so that an edit of an item sees the one before it.
func (r Reader) lockItems(namespace string) error { return r.lockName("items " + namespace) }

// EachItem visits the items of a namespace and of those below it, the last changed first, while visit asks for more.
func (r Reader) EachItem(namespace string, visit func(Item) bool) error {
	query := r.db.Model(&Item{}).Order("updated DESC, namespace, key")
	if namespace != "" { // a slash follows the dot in every encoding
		query = query.Where("namespace = ? OR (namespace > ? AND namespace < ?)", namespace, namespace+".", namespace+"/")
	}
	return eachRow(query, func(rows *sql.Rows) (bool, error) {
		var item Item
		err := r.db.ScanRows(rows, &item)
		return err == nil && visit(item), err
	})
}

// Namespaces returns those that have items, in no order.
func (r Reader) Namespaces() (namespaces []string, _ error) {
	err := r.db.Model(&Item{}).Distinct().Pluck("namespace", &namespaces).Error
	return namespaces, err
}
