echo "$ATELIER_ARG_STEP" >>steps.txt
case $1 in
wait | crash)
	while ! [ -e "$ATELIER_ARG_STEP" ]; do
		sleep 0.05
	done
	;;
hang)
	trap '' TERM
	sleep 1000
	;;
flood) yes | head -c 1000000 >megabyte && cat $(yes megabyte | head -n 1000) ;;
esac
if [ "$1" = crash ] && ! [ -e mended ]; then
	kill -s KILL "$PPID"
	sleep 1000
fi
echo "$ATELIER_ARG_STEP"
