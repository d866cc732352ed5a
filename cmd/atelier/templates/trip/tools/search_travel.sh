# Prints the catalogue's entries of one kind in one city.
# A line of catalogue.txt is: city|kind|name|rupees a night, or hours|note
set -eu

lower() { printf '%s' "$1" | tr '[:upper:]' '[:lower:]'; }

wanted=$(lower "$ATELIER_ARG_CITY")
unit='hours'
if [ "$ATELIER_ARG_KIND" = hotel ]; then unit='rupees a night'; fi

found=
cities=
while IFS='|' read -r city kind name figure note || [ -n "$city" ]; do
	[ "$kind" = "$ATELIER_ARG_KIND" ] || continue
	case ", $cities," in
	*", $city,"*) ;;
	*) cities="${cities:+$cities, }$city" ;;
	esac
	if [ "$(lower "$city")" = "$wanted" ]; then
		printf '%s: %s %s. %s\n' "$name" "$figure" "$unit" "$note"
		found=yes
	fi
done <catalogue.txt

if [ -z "$found" ]; then
	printf 'The catalogue has no %s in %s. It covers %s.\n' "$ATELIER_ARG_KIND" "$ATELIER_ARG_CITY" "$cities"
fi
