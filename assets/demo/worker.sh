#!/bin/sh
# The demo's workers and judges. No model is behind them: what they say and do is written here.
# Everything around them is real: the worktrees, the confinement, git, the checks and the comparison of renders.
set -eu
prompt=$(cat)

say() {
    printf '%s  %s\n' "$(date +%H:%M)" "$*"
    sleep "${DEMO_PACE:-0.7}"
}

edit() {
    say "Edit   $1"
    sed "$2" "$1" >"$TMPDIR/edited"
    cat "$TMPDIR/edited" >"$1"
}

run_checks() {
    say "Bash   sh test.sh"
    sh test.sh
}

report() {
    say "$2"
    printf '{"verdict": "%s", "summary": "(scripted) %s"}\n' "$1" "$2" >"$TAKIM_REPORT"
}

say "This $TAKIM_ROLE is scripted."
case $TAKIM_ROLE:$TAKIM_TASK in
implementer:TASK-1 | implementer:pkg2)
    say "Read   README.md"
    say "Read   scene/camera.txt"
    say "The README never says what the three views are for."
    say "Edit   README.md"
    printf '\nThe views are `front`, `close` (glass and reflections) and `above` (shadows).\n' >>README.md
    report pass "The README now describes the three views."
    ;;
implementer:TASK-2 | implementer:pkg8)
    say "Read   test.sh"
    say "Nothing notices two views of one name, and the second render would overwrite the first."
    say "Edit   test.sh"
    cat >>test.sh <<'CHECK'

twice=$(sed -n 's/^view  *\([^ ]*\).*/\1/p' scene/camera.txt | sort | uniq -d)
[ -z "$twice" ] || fail "two views are called $twice"
echo "ok: every view has its own name"
CHECK
    run_checks
    report pass "test.sh refuses two views of one name."
    ;;
implementer:TASK-3 | implementer:pkg4)
    say "Read   scene/lights.txt"
    say "A wider sun casts softer shadows. Its direction looks upside down, so I will turn that too."
    edit scene/lights.txt 's/radius 6/radius 9/; s/-0.85 0.60/-0.85 -0.60/'
    run_checks
    report pass "The shadows are softer, and the tests pass."
    ;;
implementer:pkg3)
    edit scene/materials.txt 's/0.95 0.66 0.24/1.20 0.71 0.29/'
    report pass "The gold is brighter. I did not run the tests."
    ;;
gate-failure-reviewer:pkg3)
    report fail "The gold's red is 1.20, so it gives back more light than it gets. 1.00 is the most."
    ;;
fixer:pkg3)
    edit scene/materials.txt 's/1.20 0.71 0.29/1.00 0.71 0.29/'
    run_checks
    report pass "The gold's red is 1.00."
    ;;
implementer:pkg5)
    if [ "$TAKIM_ATTEMPT" = 1 ]; then
        say "Usage limit reached."
        reset=$(date -u -d "@$(($(date +%s) + 5))" +%Y-%m-%dT%H:%M:%SZ)
        printf '{"summary": "(scripted) A usage limit of five seconds.", "resume_at": "%s"}\n' "$reset" >"$TAKIM_REPORT"
        exit 75
    fi
    edit scene/sky.txt 's/0.07 0.22 0.70/0.06 0.21 0.74/'
    report pass "The zenith is a deeper blue."
    ;;
implementer:pkg6)
    stop=0
    while [ $((stop += 1)) -le 900 ]; do
        echo "Stop $stop of the tour." >>TOUR.md
        say "Edit   TOUR.md, stop $stop of 900"
    done
    ;;
fixer:pkg4)
    # It misses the cause until the owner sends it back, so that the night leaves an action item.
    if [ "$TAKIM_ATTEMPT" = 2 ]; then
        edit scene/lights.txt 's/radius 9/radius 8/'
        report pass "Perhaps the sun was too wide."
    else
        edit scene/lights.txt 's/-0.85 -0.60/-0.85 0.60/'
        report pass "The sun is above the floor again."
    fi
    ;;
architect:architect-1)
    say "Read   STATUS.md and specs/"
    say "Write  specs/pkg8-view-names.md"
    printf '# Refuse two views of one name\n\n**Status:** open\n**Depends on:** pkg1\n' >specs/pkg8-view-names.md
    report pass "I wrote pkg8, for a gap in the checks. Picks: pkg4, pkg3"
    ;;
architect:pkg*)
    report blocked "Both tries kept the sun under the floor. The owner should see this."
    ;;
architect:*)
    say "Write  specs/pkg9-sun-check.md"
    printf '# Check that the sun is above the floor\n\n**Status:** open\n' >specs/pkg9-sun-check.md
    report pass "I filed pkg9, since test.sh passed a sun under the floor."
    ;;
docs-scribe:*)
    say "Edit   STATUS.md"
    printf '%s\n' "$prompt" | sed -n 's/^- \(pkg[0-9]*\) (\(.*\)) is landed$/- \1: \2/p' >>STATUS.md
    report pass "STATUS.md lists what landed."
    ;;
researcher:feat-share*)
    say "Read   README.md"
    report blocked "The item names no gallery, and there is no key to upload with."
    ;;
researcher:*)
    say "Read   test.sh and scene/camera.txt"
    report pass "Add the check at the end of test.sh. Trap: view names are the second word of a line."
    ;;
implementer:fix-the-readme*)
    say "Edit   README.md"
    printf '\nThe views are `front`, `close` (glass and reflections) and `above` (shadows).\n' >>README.md
    report pass "The README now describes the three views."
    ;;
implementer:feat-refuse*)
    say "Edit   test.sh"
    cat >>test.sh <<'CHECK'

[ -z "$(sed -n 's/^view  *\([^ ]*\).*/\1/p' scene/camera.txt | uniq -d)" ] || fail "two views have one name"
CHECK
    run_checks
    report pass "test.sh refuses two views of one name."
    ;;
implementer:fix-refuse*)
    edit test.sh 's/| uniq -d/| sort | uniq -d/'
    run_checks
    report pass "The names are sorted first."
    ;;
reviewer:review-refuse*)
    say "Read   test.sh"
    if grep -q '| sort | uniq' test.sh; then
        report pass "Two views of one name are found wherever they stand."
    else
        report fail "uniq sees only neighbours, so test.sh misses two views of one name that stand apart. Sort first."
    fi
    ;;
test-engineer:*)
    report pass "A script cannot judge tests. Another model would name here what the change leaves untested."
    ;;
fixer:*)
    say "Read   scene/lights.txt"
    say "y is up, so the sun is under the floor. Putting it back, and keeping the wider radius."
    edit scene/lights.txt 's/-0.85 -0.60/-0.85 0.60/'
    run_checks
    report pass "The sun is above the floor again."
    ;;
gate-failure-reviewer:*)
    say "Read   scene/lights.txt"
    report fail "The change turned the sun's y from 0.60 to -0.60, which puts it under the floor. Restore the sign."
    ;;
hardware-verifier:*)
    say "Given $(printf '%s\n' "$TAKIM_IMAGES" | wc -l) images."
    report pass "A script cannot look at pictures. A vision model would say here what it sees."
    ;;
verifier:* | reviewer:*)
    say "Read   the briefs, and a diff of $(printf '%s\n' "$prompt" | grep -c '^diff --git') files"
    report pass "A script cannot judge a diff. Another model would say here whether it does what the briefs ask."
    ;;
*)
    report blocked "The demo has no script for this task."
    ;;
esac
