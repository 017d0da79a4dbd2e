// Prints the Khronos validator's errors and warnings for each file, as JSON.
const fs = require("fs");
const validator = require("gltf-validator");

const check = (path) => validator.validateBytes(new Uint8Array(fs.readFileSync(path)));
Promise.all(process.argv.slice(2).map(check)).then((reports) => {
  const serious = (report) => report.issues.messages.filter((message) => message.severity < 2);
  console.log(JSON.stringify(reports.map(serious)));
});
