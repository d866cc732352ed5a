if ! shelf=$(grep -F -- "$ATELIER_ARG_TITLE|" catalogue.txt); then
	echo "$ATELIER_ARG_TITLE is not in the catalogue" >&2
	exit 1
fi
echo "shelf ${shelf#*|} at $LIBRARY_BRANCH"
