got=$(sh greet.sh Ada)
case $got in
*Ada*) echo ok ;;
*) echo "the name is missing from: $got" && exit 1 ;;
esac
