//! All that a gallery holds on one person.

use std::sync::Arc;

use super::people::People;
use super::samples::{FaceQuery, StoredFace};
use super::{Error, Page, SubjectRef};
use crate::access::{Caller, Permission};
use crate::gallery::Subject;
use crate::store::rows::AuditEntry;

/// One page of what is held on a person.
pub struct Export {
    /// Who they are.
    pub subject: Arc<Subject>,
    /// Their samples and corrections, with pictures and features.
    pub faces: Page<StoredFace>,
    /// On the first page, the changes that were made to them.
    pub changes: Vec<AuditEntry>,
}

impl People {
    /// The page that `token` asks for, or the first.
    pub async fn export(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        token: &str,
    ) -> Result<Export, Error> {
        let subject = subject.get(&*self.replica.gallery(caller, Permission::Edit, gallery)?)?;
        let (_, faces) =
            self.stored_faces(subject.id, &FaceQuery { size: 0, token, crops: true }, |_| true).await?;
        let mut changes = Vec::new();
        if token.is_empty() {
            changes = self.replica.store.read().await?.audit_of(subject.id).await?;
        }
        Ok(Export { subject, faces, changes })
    }
}
