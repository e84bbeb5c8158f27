
// Node's own runner. Adding a `--test-reporter` would conflict with the owner's reporters, so this listens to the
// event stream that they read.

function installNodeHook() {
  observeEmitters((className, emitter) => className === 'TestsStream' && observeNodeRun(emitter));
  if (process.execArgv.includes('--test') && /--(experimental-)?test-isolation[= ]none/.test(process.execArgv.join(' '))) {
    observeExistingStream();
  }
}

/** Without process isolation, Node.js creates the stream before it loads this file. Its first event reveals it. */
function observeExistingStream() {
  const { prototype } = require('node:stream').Readable;
  prototype.emit = function observeAndEmit(...values) {
    if (this.constructor.name === 'TestsStream') {
      delete prototype.emit;
      ignoreErrors(observeNodeRun)(this);
    }
    return Object.getPrototypeOf(prototype).emit.apply(this, values);
  };
}

/** @param {import('node:events').EventEmitter} stream */
function observeNodeRun(stream) {
  const endRun = beginTopLevelRun();
  if (!endRun) return;
  const { resolve } = require('node:path');
  const workingDirectory = process.cwd();
  /** @type {{ name: string, hasSubtests: boolean, hasFailedSubtest: boolean }[]} The unfinished test at each level. */
  const ancestors = [];

  /** @param {any} test */
  const startTest = (test) => {
    ancestors.length = test.nesting;
    ancestors.push({ name: test.name, hasSubtests: false, hasFailedSubtest: false });
  };

  /** @type {(test: any, hasFailed: boolean) => void} */
  const finishTest = (test, hasFailed) => {
    const { hasSubtests, hasFailedSubtest } = ancestors[test.nesting] ?? {};
    const parents = ancestors.slice(0, test.nesting);
    ancestors.length = test.nesting;
    const isSkipped = test.skip !== undefined || test.todo !== undefined || (test.expectFailure && !hasFailed);
    for (const parent of parents) {
      parent.hasSubtests = true;
      parent.hasFailedSubtest ||= hasFailed && !isSkipped;
    }
    // A file appears as a test if it defines none, or if its process fails outside a test.
    if (test.nesting === 0 && resolve(workingDirectory, test.name) === test.file) {
      if (hasFailed) writeRecord({ event: 'load_error', runner: 'node' });
      return;
    }
    const hasOwnFailure = hasFailed && !hasFailedSubtest;
    const isSuite = test.details?.type === 'suite';
    if (isSuite && hasOwnFailure && !hasSubtests) writeRecord({ event: 'load_error', runner: 'node' });
    // A skipped suite does not report its tests, so it stands for them.
    const isLeaf = !hasSubtests && (!isSuite || isSkipped);
    if (!isLeaf && !(hasOwnFailure && hasSubtests)) return;
    const status = isSkipped ? 'skipped' : hasFailed ? 'failed' : 'passed';
    const names = [...parents.map((parent) => parent.name), test.name];
    writeTest('node', test.entryFile ?? test.file, names, status, test.details?.error?.cause);
  };

  // A script that only imports `node:test` for its mocks is no test run.
  if (process.execArgv.includes('--test')) writeRecord({ event: 'run', runner: 'node' });
  stream.on('test:start', ignoreErrors(startTest));
  stream.on('test:pass', ignoreErrors((test) => finishTest(test, false)));
  stream.on('test:fail', ignoreErrors((test) => finishTest(test, true)));
  stream.on('test:summary', ignoreErrors((summary) => summary.file || endRun()));
}
