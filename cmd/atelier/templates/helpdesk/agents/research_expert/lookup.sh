# Prints each article that has a keyword in the question.
# A line of articles.txt is: title|keywords|text
set -eu

question=$(printf '%s' "$ATELIER_ARG_QUESTION" | tr '[:upper:]' '[:lower:]')
found=
topics=
while IFS='|' read -r title keywords text || [ -n "$title" ]; do
	topics="${topics:+$topics, }$title"
	for keyword in $keywords; do
		case " $question" in
		*[!a-z]"$keyword"*)
			printf '%s: %s\n' "$title" "$text"
			found=yes
			break
			;;
		esac
	done
done <articles.txt

if [ -z "$found" ]; then
	printf 'No help article covers that. The topics are %s.\n' "$topics"
fi
