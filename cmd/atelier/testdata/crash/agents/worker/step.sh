echo "$ATELIER_ARG_STEP" >>steps.txt
while [ "$1" = wait ] && ! [ -e release ]; do
	sleep 0.05
done
echo "$ATELIER_ARG_STEP"
