package models

import "database/sql"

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
