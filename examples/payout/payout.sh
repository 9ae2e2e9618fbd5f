#!/bin/sh
# Pays a payee once a month, however often it runs: payout.sh PAYEE CENTS [MONTH]
# In a crontab, so that a payout that could not be made is tried again every hour:
#   0 * 1-3 * *  PAYOUT_URL=https://pay.example/v1/payouts /opt/payout/payout.sh acme 125000
set -eu
payee=$1 cents=$2 month=${3:-$(date -u +%Y-%m)}
home=${PAYOUT_HOME:-$HOME/payout}

# Both go into JSON as they are.
case $payee in '' | *[!A-Za-z0-9_-]*) echo "payout: a payee has only letters, digits, _ and -" >&2 && exit 2 ;; esac
case $cents in '' | 0* | *[!0-9]*) echo "payout: the amount is a whole number of cents" >&2 && exit 2 ;; esac

# In a variable, the token shows neither in ps nor in the journal.
PAYOUT_AUTH="Bearer $(cat "$home/token")"
export PAYOUT_AUTH

status=0
semel call "$PAYOUT_URL" --id "payout-$month-$payee" --journal "$home/journal.db" \
	--kind keyed --key-ttl 24h --header-env Authorization=PAYOUT_AUTH \
	--data "{\"payee\":\"$payee\",\"cents\":$cents}" >"$home/$month-$payee.json" || status=$?

# Cron mails what a job prints, and semel call has already said why.
case $status in
3) echo "payout: the provider rejected $payee's payout; see $home/$month-$payee.json" >&2 ;;
4) echo "payout: $payee has not been paid" >&2 ;;
5) echo "payout: $payee may have been paid; do not pay by hand" >&2 ;;
esac
exit $status
