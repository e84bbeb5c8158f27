
// Mocha. It accepts only one reporter, so this listens to the events of its runner.

function installMochaHook() {
  let hasStarted = false;
  observeEmitters((className, emitter) => {
    const isRunner = className === 'Runner' || className === 'ParallelBufferedRunner';
    // With Node.js options on its command line, Mocha runs in a child process.
    hasStarted ||= isRunner || className === 'ChildProcess';
    if (isRunner) observeMochaRun(emitter);
  });
  // Mocha exits without a run if a test file fails to load.
  process.on('exit', (exitCode) => {
    if (exitCode && !hasStarted) writeRecord({ event: 'load_error', runner: 'mocha' });
  });
}

/** @param {any} runner */
function observeMochaRun(runner) {
  const endRun = beginTopLevelRun();
  if (!endRun) return;
  writeRecord({ event: 'run', runner: 'mocha' });
  for (const [event, status] of Object.entries({ pass: 'passed', fail: 'failed', pending: 'skipped' })) {
    runner.on(event, ignoreErrors((test, error) => writeTest('mocha', test.file, test.titlePath(), status, error)));
  }
  if (isKeepGoing) runner.on('suite', ignoreErrors((suite) => suite.bail(false)));
  runner.on('end', endRun);
}
