# make_once FOLDER FILE COMMAND...
# Runs a command that fills a folder, unless the folder has the file that shows it to be complete.
# Installers wipe the folder that they are given, so one that holds anything else is refused.
make_once() (
  folder=$1 file=$2
  shift 2
  [ ! -e "$folder/$file" ] || exit 0
  if [ ! -e "$folder" ] && [ ! -L "$folder" ]; then
    trap '[ -e "$folder/$file" ] || rm -rf "$folder"' EXIT
  elif [ -d "$folder" ] && [ -z "$(ls -A "$folder/" 2>&1)" ]; then
    trap '[ -e "$folder/$file" ] || find "$folder/" -mindepth 1 -delete' EXIT
  else
    echo "$folder exists but has no $file, so it is left as it is. Complete it, or move it away to have it made anew." >&2
    exit 1
  fi
  "$@" >&2
)
